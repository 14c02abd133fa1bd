// The panel: all that the report has on an op, or on one dtype of it. `dtype` is "" for the whole op.

const MOST_VALUES = 12;

// The entries of an object by dtype that the panel is about.
const about = (byDtype, dtype) => Object.entries(byDtype ?? {}).filter(([key]) => !dtype || key === dtype);
const verdicts = (counts) => Object.entries(counts).map(([verdict, count]) => `${number(count)} ${verdict}`).join(", ");

function table(title, entries) {
  const items = entries.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]);
  return entries.length ? [heading(title), element("dl", {}, ...items)] : [];
}

function absence(op, dtype) {
  const lacking = about(op.dtypes, dtype).filter(([, state]) => state === "missing").map(([key]) => key);
  const isWhole = ["missing", "excluded"].includes(op.state);
  if (!isWhole && !lacking.length) return [];
  if (report.subject !== "backend") return op.reason ? [element("p", {}, op.reason)] : [];
  const lacks = `The back end lacks ${isWhole ? "this op" : lacking.join(", ")}`;
  if (!op.reason) return [soft(`${lacks}.`)];
  return [heading(lacks), soft("Its commonest reason, over all dtypes:"), element("p", {}, op.reason)];
}

function covered(op, dtype) {
  const all = about(op.figures, dtype).map(([, figures]) => figures);
  const isPassing = (dtype ? op.dtypes[dtype] : op.state) === "passing";
  if (!all.length) return isPassing ? [soft("These results do not say what the calls covered. Run opvm test again.")] : [];
  const each = (name) => all.map((figures) => figures.covers[name] ?? 0);
  const most = (name) => Math.max(...each(name));
  const lacked = all[0].not_covered.filter((kind) => all.every((figures) => figures.not_covered.includes(kind)));
  const share = most("unsupported_share");
  return table(`What the ${isPassing ? "pass covers" : "tests cover"}${dtype ? "" : ", over all dtypes"}`, [
    ["valid calls with elements", number(sum(all.map((figures) => figures.checked)))],
    ["longest axis", number(most("longest_axis"))],
    ["largest tensor", counted(most("elements"), "element")],
    ["highest rank", number(most("rank"))],
    ["most operands", number(most("operands"))],
    ["calls with strided inputs", number(sum(each("strided")))],
    ["sequences of calls", number(sum(each("sequences")))],
    ...(dtype && share ? [["unsupported", `${Math.ceil(100 * share)}% of the valid calls`]] : []),
    ...(lacked.length ? [["not covered", lacked.join(", ")]] : []),
  ]);
}

function rounded(figure) {
  const isPlain = figure === 0 || (figure >= 1e-3 && figure < 1e5);
  return isPlain ? figure.toLocaleString("en", { maximumSignificantDigits: 3 }) : figure.toExponential(2);
}

function errors(op, dtype) {
  const names = { max_ulps: "max ulps", mean_ulps: "mean ulps", rms: "RMS" };
  const line = (head, tag, cells) => element("tr", {}, element("th", {}, head), ...cells.map((text) => element(tag, {}, text)));
  const lines = about(op.figures, dtype)
    .filter(([, figures]) => Object.keys(names).every((name) => name in figures.errors))
    .map(([key, figures]) => line(key, "td", Object.keys(names).map((name) => rounded(figures.errors[name]))));
  if (!lines.length) return [];
  return [
    heading("Error figures"),
    element("table", { class: "errors" }, line("dtype", "th", Object.values(names)), ...lines),
    soft("Of the finite results on plain data. An ulp is a unit in the last place; RMS is relative to the tensor."),
  ];
}

function testCalls(name, op) {
  const link = (dtype) => element("button", { class: "link", "data-open": JSON.stringify(name), "data-dtype": dtype }, dtype);
  return table("Test calls", Object.entries(op.counts ?? {}).map(([dtype, counts]) => [link(dtype), verdicts(counts)]));
}

function values(counts) {
  const all = Object.entries(counts).sort((a, b) => b[1] - a[1]);
  const more = all.length > MOST_VALUES ? [`and ${all.length - MOST_VALUES} more`] : [];
  return [...all.slice(0, MOST_VALUES).map(([value, count]) => `${value}\u00a0×${count}`), ...more].join(", ");
}

function usage(op, dtype) {
  if (!op.use) return [];
  const signatures = Object.entries(op.use.signatures).slice(0, MOST_VALUES);
  const own = op.use.dtypes[dtype] ?? 0;
  const isWider = dtype && own < op.use.calls;
  const calls = counted(op.use.calls, "call") + (isWider ? `, ${number(own)} of them in ${dtype}` : "");
  const scope = isWider ? ", over all dtypes" : "";
  return [
    ...table(calls, signatures.map(([signature, count]) => [`×${count}`, signature])),
    ...table(`Attributes${scope}`, Object.entries(op.use.attributes).map(([key, counts]) => [key, values(counts)])),
    ...table(`Never given${scope}`, Object.entries(op.unused ?? {}).map(([key, left]) => [key, left.join(", ")])),
  ];
}

function models(name, dtype) {
  const needs = (model) => model.ops.includes(name) && (!dtype || model.dtypes[name].includes(dtype));
  const item = (model) => element("li", {}, element("code", {}, model.path), element("span", {}, model.dtypes[name].join(", ")));
  const items = (report.models ?? []).filter(needs).map(item);
  const title = `Needed by ${counted(items.length, "model")}${dtype && ` in ${dtype}`}`;
  return items.length ? [heading(title), element("ul", { class: "list needs" }, ...items)] : [];
}

function details(name, dtype) {
  const op = ops.get(name);
  const state = dtype ? op.dtypes[dtype] : op.state;
  const counts = op.counts?.[dtype];
  return [
    element("div", { class: "state" }, mark(state), element("b", {}, capitalized(report.labels[state])), counts ? soft(verdicts(counts)) : ""),
    op.module ? "" : soft("The reference does not have this op."),
    ...failures(op, dtype),
    ...covered(op, dtype),
    ...errors(op, dtype),
    ...absence(op, dtype),
    ...(dtype ? [] : testCalls(name, op)),
    ...usage(op, dtype),
    ...models(name, dtype),
  ];
}

function drawPanel({ op: name, dtype }) {
  const op = ops.get(name);
  byId("name").replaceChildren(name, " ", element("small", {}, dtype || (op?.module ?? op?.family ?? "")));
  byId("content").replaceChildren(...(op ? details(name, dtype) : [soft("This report has no op of that name.")]));
  byId("detail").scrollTop = 0;
}
