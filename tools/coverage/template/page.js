"use strict";
// Names come from users' files, so they enter the page only as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const ops = new Map(Object.entries(report.ops));
const columns = Object.keys(report.short).filter((dtype) => [...ops.values()].some((op) => op.dtypes[dtype]));
const MOST_VALUES = 12;

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
const mark = (state) => element("i", { class: `mark ${state}`, role: "img", "aria-label": report.labels[state] });
const soft = (text) => element("p", { class: "soft" }, text);

// The heat map

function cell(name, op, dtype) {
  const state = op.dtypes[dtype];
  if (!state) return element("td", { role: "cell" });
  const title = `${name}, ${dtype}: ${report.labels[state]}`;
  const attributes = { class: `mark ${state}`, "data-dtype": dtype, title, "aria-label": title };
  // Only red cells are tab stops; the op's name leads to all that the others show.
  const sign = state === "failing" ? element("button", attributes) : element("i", { ...attributes, role: "img" });
  return element("td", { role: "cell" }, sign);
}

function row(name, op) {
  const words = op.reason ?? (op.module ? "No dtype applies." : "Not in the reference.");
  const cells = Object.keys(op.dtypes).length
    ? columns.map((dtype) => cell(name, op, dtype))
    : [element("td", { class: "words", role: "cell" }, words)];
  const head = element("th", { role: "rowheader" }, element("button", {}, mark(op.state), name));
  return element("tr", { class: "op", role: "row", "data-op": name }, head, ...cells);
}

function drawMap() {
  const heads = columns.map((dtype) => element("th", { role: "columnheader", title: dtype }, report.short[dtype]));
  const corner = element("th", { role: "columnheader" }, "op");
  // Missing ops come last, so that a back end's ten ops are not lost among the thousand that it lacks.
  const comesLast = (op) => !report.models && ["missing", "uncalled"].includes(op.state);
  const groups = [false, true].flatMap((last) =>
    Object.keys(report.families).flatMap((family) => {
      const members = [...ops].filter(([, op]) => op.family === family && comesLast(op) === last);
      if (!members.length) return [];
      const words = last ? `${family}: ${report.labels[members[0][1].state]}` : family;
      const heading = element("tr", { class: "group", role: "row" }, element("th", { role: "rowheader" }, words));
      return element("tbody", { role: "rowgroup" }, heading, ...members.map(([name, op]) => row(name, op)));
    }),
  );
  byId("map").style.setProperty("--columns", Math.max(columns.length, 1));
  byId("map").append(element("thead", { role: "rowgroup" }, element("tr", { role: "row" }, corner, ...heads)), ...groups);
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [family, state] = [byId("family").value, byId("state").value];
  let count = 0;
  for (const group of byId("map").tBodies) {
    const before = count;
    for (const line of group.querySelectorAll(".op")) {
      const op = ops.get(line.dataset.op);
      const isFound = words.every((word) => line.dataset.op.toLowerCase().includes(word));
      line.hidden = !(isFound && (!family || op.family === family) && (!state || op.state === state));
      count += !line.hidden;
    }
    group.hidden = count === before;
  }
  byId("count").textContent = counted(count, "op");
  byId("nothing").hidden = count > 0;
}

// The details of a cell

function listing(shown) {
  let kind = "";
  return shown.split("\n").map((line) => {
    if (!line.startsWith(" ")) kind = /^(got|want) /.exec(line)?.[1] ?? "";
    return element("span", { class: kind }, line, "\n");
  });
}

// A line breaks between words, and not at the hyphen of a path.
function command(text) {
  const words = text.split(" ").flatMap((word) => [" ", element("span", {}, word)]);
  return element("pre", { class: "wrapped" }, ...words.slice(1));
}

function failure(each, dtype) {
  const kind = each.kind === each.verdict ? "" : ` (${each.kind})`;
  const calls = dtype ? each.dtypes[dtype] : Object.values(each.dtypes).reduce((a, b) => a + b, 0);
  const elsewhere = dtype && dtype !== each.dtype ? `, which is in ${each.dtype}` : "";
  const call = each.shown.endsWith(each.message) ? each.shown.slice(0, -each.message.length - 1) : each.shown;
  return [
    element("h3", {}, `${capitalized(each.verdict)}${kind} in ${counted(calls, "call")}`),
    soft(`The smallest case that fails in this way${elsewhere}:`),
    element("pre", { tabindex: 0 }, ...listing(call)),
    element("p", {}, each.message),
  ];
}

function table(heading, entries) {
  const items = entries.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]);
  return entries.length ? [element("h3", {}, heading), element("dl", {}, ...items)] : [];
}

function values(counts) {
  const all = Object.entries(counts).sort((a, b) => b[1] - a[1]);
  const more = all.length > MOST_VALUES ? [`and ${all.length - MOST_VALUES} more`] : [];
  return [...all.slice(0, MOST_VALUES).map(([value, count]) => `${value}\u00a0×${count}`), ...more].join(", ");
}

function usage(op) {
  if (!op.use) return [];
  const signatures = Object.entries(op.use.signatures).slice(0, MOST_VALUES);
  return [
    ...table(counted(op.use.calls, "call"), signatures.map(([signature, count]) => [`×${count}`, signature])),
    ...table("Attributes", Object.entries(op.use.attributes).map(([key, counts]) => [key, values(counts)])),
    ...table("Never given", Object.entries(op.unused ?? {}).map(([key, left]) => [key, left.join(", ")])),
  ];
}

function details(name, dtype) {
  const op = ops.get(name);
  const state = dtype ? op.dtypes[dtype] : op.state;
  const verdicts = (counts) => Object.entries(counts).map(([verdict, count]) => `${count} ${verdict}`).join(", ");
  const counts = Object.entries(op.counts ?? {}).map(([key, each]) => [key, verdicts(each)]);
  const tally = counts.find(([key]) => key === dtype);
  const failures = (op.failures ?? []).filter((each) => !dtype || each.dtypes[dtype]);
  const replays = [...new Set(failures.map((each) => each.replay).filter(Boolean))];
  const models = (report.models ?? []).filter((model) => model.ops.includes(name)).map((model) => model.path);
  const isLacking = ["missing", "excluded", "partial"].includes(state);
  return [
    element("h2", {}, name, element("small", {}, dtype ?? op.module ?? op.family)),
    element("p", { class: "state" }, mark(state), element("b", {}, capitalized(report.labels[state])), tally ? soft(tally[1]) : ""),
    op.reason && isLacking ? soft(op.reason) : "",
    op.module ? "" : soft("The reference does not have this op."),
    ...failures.flatMap((each) => failure(each, dtype)),
    replays.length ? element("h3", {}, "Replay") : "",
    ...replays.map(command),
    ...(dtype ? [] : table("Test calls", counts)),
    ...usage(op),
    ...(models.length ? [element("h3", {}, `Needed by ${counted(models.length, "model")}`), soft(models.join(", "))] : []),
  ];
}

function legend() {
  const states = new Set([...ops.values()].flatMap((op) => Object.values(op.dtypes)));
  const shown = Object.entries(report.labels).filter(([state]) => states.has(state));
  return [
    element("h2", {}, "Ops by dtype"),
    soft(`Choose an op or a cell for its details.${states.has("failing") ? " A failing cell shows its smallest case." : ""}`),
    ...shown.map(([state, label]) => element("p", { class: "state" }, mark(state), capitalized(label))),
    soft(`A blank is a dtype that ${report.models ? "no model uses with the op" : "the op does not take"}.`),
  ];
}

let opener = null;

function choose(target) {
  for (const each of document.querySelectorAll(".chosen")) each.classList.remove("chosen");
  const line = target?.closest(".op");
  for (const each of line ? [line, target] : []) each.classList.add("chosen");
  byId("content").replaceChildren(...(line ? details(line.dataset.op, target.dataset.dtype) : legend()));
  byId("detail").classList.toggle("open", Boolean(line));
  byId("detail").scrollTop = 0;
  byId("close").hidden = !line;
  (line ? byId("detail") : opener)?.focus({ preventScroll: true });
  opener = target;
}

drawMap();
filter();
choose(null);
for (const id of ["search", "family", "state"]) byId(id).addEventListener("input", filter);
byId("map").addEventListener("click", (event) => {
  const target = event.target.closest("[data-dtype], button");
  if (target) choose(target);
});
byId("close").addEventListener("click", () => choose(null));
document.addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
