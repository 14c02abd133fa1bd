// The report, and the small elements that the map and the panel share.
// Names come from users' files and from the address, so they enter the page only as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const ops = new Map(Object.entries(report.ops));

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const capitalized = (text) => text.slice(0, 1).toUpperCase() + text.slice(1);
const mark = (state) => element("i", { class: `mark ${state}`, role: "img", "aria-label": report.labels[state] });
const soft = (text) => element("p", { class: "aside" }, text);
const heading = (text) => element("h3", {}, text);
