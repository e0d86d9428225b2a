// What every page needs. Users' text enters the document only as text nodes, through `element`.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

/**
 * `element("p.note", {title: "…", onclick, style: {"--x": 1}}, "text", child)`.
 * Attributes and children that are null, undefined or false are left out.
 */
function element(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name === "style") Object.entries(value).forEach((property) => node.style.setProperty(...property));
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return node;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;
const percent = (share) => `${100 * share}%`;
const whole = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const emptyText = () => element("span.faint", {}, "(empty)");

function saveFile(name, type, text) {
  element("a", { href: URL.createObjectURL(new Blob([text], { type })), download: name }).click();
}
