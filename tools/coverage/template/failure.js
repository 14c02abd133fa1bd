// A failure: how many calls failed in which dtypes, its smallest case, and the command that replays it.

const NARROWEST_LISTING = 46;

// A tensor that is too wide gets its values below its type, in place of beside it.
function narrowed(value) {
  const lines = value.split("\n");
  const label = /^\w+ +\(?\w+\[[\d, ]*\] (?=\[)/.exec(value)?.[0];
  if (!label || lines.every((line) => line.length <= NARROWEST_LISTING)) return value;
  const indent = new RegExp(`^ {0,${label.length}}`);
  const rest = lines.slice(1).map((line) => line.replace(indent, ""));
  return [label.trimEnd(), lines[0].slice(label.length), ...rest].join("\n");
}

// The text of a case has the call, its inputs, got and want. Each begins at the start of a line.
function listing(text) {
  const parts = { call: [], got: [], want: [] };
  for (const value of text.split(/\n(?=\S)/)) parts[/^(got|want) /.exec(value)?.[1] ?? "call"].push(narrowed(value));
  const filled = Object.entries(parts).filter(([, values]) => values.length);
  const boxes = filled.map(([kind, values]) => element("pre", { class: kind, tabindex: 0 }, values.join("\n")));
  return element("div", { class: "case" }, ...boxes);
}

function failure(each, dtype) {
  const kind = each.kind === each.verdict ? "" : ` (${each.kind})`;
  const calls = dtype ? `${counted(each.dtypes[dtype], "call")} in ${dtype}` : counted(sum(Object.values(each.dtypes)), "call");
  const others = Object.entries(each.dtypes).filter(([key]) => key !== dtype).map(([key, count]) => `${number(count)} in ${key}`);
  const [call, ...notes] = each.shown.split(`\n${each.message}`);
  return [
    heading(`${capitalized(each.verdict)}${kind} in ${calls}`),
    soft(`${others.length ? `${dtype ? "Also " : ""}${others.join(", ")}. ` : ""}The smallest case, in ${each.dtype}:`),
    listing(call),
    element("p", {}, each.message),
    ...notes.join("").split("\n").filter(Boolean).map(soft),
  ];
}

// A line breaks between words, and not at the hyphen of a path.
function command(text) {
  const words = text.split(" ").flatMap((word) => [" ", element("span", {}, word)]);
  return element("pre", { class: "command" }, ...words.slice(1));
}

function failures(op, dtype) {
  const all = (op.failures ?? []).filter((each) => !dtype || each.dtypes[dtype]);
  const commands = [...new Set(all.map((each) => each.replay).filter(Boolean))];
  if (!all.length) return [];
  return [
    ...all.flatMap((each) => failure(each, dtype)),
    heading("Replay"),
    ...(commands.length ? [soft("In the folder where the tests ran:"), ...commands.map(command)] : []),
    all.every((each) => each.replay) ? "" : soft("The case of an expected failure is not saved, so it has no command."),
  ];
}
