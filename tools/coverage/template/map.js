// The heat map: a row for each op, and a cell for each of its dtypes.

const columns = Object.keys(report.short).filter((dtype) => [...ops.values()].some((op) => op.dtypes[dtype]));
const rows = new Map();
const MOST_LEVEL_HEADS = 14;

function cell(name, op, dtype) {
  const state = op.dtypes[dtype];
  if (!state) return element("td", { role: "cell" });
  const title = `${name}, ${dtype}: ${report.labels[state]}`;
  // Only red cells are tab stops; the op's name leads to all that the others show.
  const tabindex = state === "failing" ? 0 : -1;
  const sign = element("button", { class: `mark ${state}`, "data-dtype": dtype, title, "aria-label": title, tabindex });
  return element("td", { role: "cell" }, sign);
}

function row(name, op) {
  const words = op.reason ?? (op.module ? "No dtype applies." : "Not in the reference.");
  const cells = Object.keys(op.dtypes).length
    ? columns.map((dtype) => cell(name, op, dtype))
    : [element("td", { class: "words", role: "cell" }, words)];
  const breakable = name.split(/(?<=[a-z])(?=[A-Z])/).flatMap((word) => [element("wbr", {}), word]);
  const head = element("th", { role: "rowheader" }, element("button", {}, mark(op.state), element("span", {}, ...breakable.slice(1))));
  rows.set(name, element("tr", { class: "op", role: "row", "data-op": name }, head, ...cells));
  return rows.get(name);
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
      const title = element("tr", { class: "group", role: "row" }, element("th", { role: "rowheader" }, words));
      return element("tbody", { role: "rowgroup" }, title, ...members.map(([name, op]) => row(name, op)));
    }),
  );
  byId("map").style.setProperty("--columns", Math.max(columns.length, 1));
  byId("map").classList.toggle("crowded", columns.length > MOST_LEVEL_HEADS);
  byId("map").append(element("thead", { role: "rowgroup" }, element("tr", { role: "row" }, corner, ...heads)), ...groups);
}

function drawLegend() {
  const states = new Set([...ops.values()].flatMap((op) => Object.values(op.dtypes)));
  const shown = Object.entries(report.labels).filter(([state]) => states.has(state));
  byId("legend").append(
    element("h2", {}, "Ops by dtype"),
    soft(`Choose an op or a cell for its details.${states.has("failing") ? " A failing cell shows its smallest case." : ""}`),
    element("ul", { class: "key" }, ...shown.map(([state, label]) => element("li", {}, mark(state), label))),
    soft(`A blank is a dtype that ${report.models ? "no model uses with the op" : "the op does not take"}.`),
  );
}

// The button of a cell, or of the op's name.
function buttonOf(name, dtype) {
  return [...(rows.get(name)?.querySelectorAll("button") ?? [])].find((each) => (each.dataset.dtype ?? "") === dtype);
}

// So that layer_norm, layer-norm and ops.layer_norm all find LayerNorm.
const folded = (text) => text.toLowerCase().replace(/[_-]/g, "");
const wordsOf = (search) => search.split(/\s+/).map((word) => folded(word.split(".").at(-1)));

function filter({ search, family, state }) {
  const words = wordsOf(search);
  for (const [name, op] of ops) {
    const isFound = words.every((word) => folded(name).includes(word));
    const hasState = !state || op.state === state || (state === "partial" && report.incomplete.includes(name));
    rows.get(name).hidden = !(isFound && hasState && (!family || op.family === family));
  }
  for (const group of byId("map").tBodies) group.hidden = !group.querySelector(".op:not([hidden])");
  const count = [...rows.values()].filter((each) => !each.hidden).length;
  byId("count").textContent = counted(count, "op");
  byId("nothing").hidden = count > 0;
}
