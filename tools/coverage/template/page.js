// The view (the filters and the open op), the address that holds it, and the focus.

const FILTERS = ["search", "family", "state"];
const wide = matchMedia("(min-width: 1220px)");
let view = { search: "", family: "", state: "", op: "", dtype: "" };
let opener = null;
let isTyping = false;

// A link may have been made for another report, so a choice that this one lacks is left out.
function viewOfAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const among = (key, choices) => (choices.includes(given.get(key)) ? given.get(key) : "");
  const chosen = (id) => among(id, [...byId(id).options].map((option) => option.value));
  const asked = given.get("op") ?? "";
  const op = ops.has(asked) ? asked : ([...ops.keys()].find((name) => name.toLowerCase() === asked.toLowerCase()) ?? asked);
  const dtype = among("dtype", Object.keys(ops.get(op)?.dtypes ?? {}));
  return { search: given.get("search") ?? "", family: chosen("family"), state: chosen("state"), op, dtype };
}

// All that is typed in one go is one step for Back.
function go(change, { isTyped = false } = {}) {
  show({ ...view, ...change });
  const address = new URL(location);
  address.hash = new URLSearchParams(Object.entries(view).filter(([, value]) => value));
  if (address.href !== location.href) history[isTyped && isTyping ? "replaceState" : "pushState"](null, "", address);
  isTyping = isTyped;
}

function followAddress() {
  isTyping = false;
  const next = viewOfAddress();
  if (next.op && next.op !== view.op) opener = null;
  show(next);
  reveal(rows.get(view.op));
}

function show(next) {
  const last = view;
  view = next;
  for (const id of FILTERS) if (byId(id).value !== view[id]) byId(id).value = view[id];
  if (FILTERS.some((id) => view[id] !== last[id])) filter(view);
  if (view.op === last.op && view.dtype === last.dtype) return;
  const isFocusLost = document.activeElement.matches("body, #detail, #detail *");
  for (const each of document.querySelectorAll(".chosen")) each.classList.remove("chosen");
  for (const each of [rows.get(view.op), buttonOf(view.op, view.dtype)]) each?.classList.add("chosen");
  layOut();
  if (view.op) {
    drawPanel(view);
    byId("detail").focus({ preventScroll: true });
  } else if (isFocusLost) {
    returnFocus(last);
  }
}

// On a narrow screen the panel covers the page, which then takes no focus.
function layOut() {
  document.body.classList.toggle("open", Boolean(view.op));
  byId("detail").hidden = byId("backdrop").hidden = !view.op;
  for (const part of document.querySelectorAll("main > :not(#detail, #backdrop)")) part.inert = view.op && !wide.matches;
}

function returnFocus({ op, dtype }) {
  const target = [opener, buttonOf(op, dtype), byId("search")].find((each) => each && !each.closest("[hidden]"));
  target.focus();
  reveal(target.closest(".op"));
}

// A browser takes a row under the sticky header to be in view; this respects the row's scroll margin.
function reveal(line) {
  line?.scrollIntoView({ block: "nearest" });
}

function closePanel() {
  if (view.op) go({ op: "", dtype: "" });
}

drawMap();
drawLegend();
filter(view);
followAddress();
rows.get(view.op)?.scrollIntoView({ block: "center" });
addEventListener("popstate", followAddress);
wide.addEventListener("change", layOut);
for (const id of FILTERS) {
  byId(id).addEventListener("input", () => {
    go({ [id]: byId(id).value }, { isTyped: id === "search" });
    if (byId("explorer").getBoundingClientRect().top < 0) byId("explorer").scrollIntoView();
  });
}
document.addEventListener("click", ({ target }) => {
  if (target.closest("#close, #backdrop")) return closePanel();
  const button = target.closest(".op button, [data-open]");
  if (!button) return;
  if (!button.closest("#detail")) opener = button;
  go({ op: button.closest(".op")?.dataset.op ?? JSON.parse(button.dataset.open), dtype: button.dataset.dtype ?? "" });
  byId("detail").focus({ preventScroll: true });
});
// A row must not move under a pointer that is about to click it.
byId("map").addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && reveal(target.closest(".op")));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !view.op) return;
  event.preventDefault(); // or the browser would also clear the search box
  closePanel();
});
