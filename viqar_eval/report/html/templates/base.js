// What every page needs. Users' text enters the document only as text nodes, through `element`.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

/**
 * `element("p.note", {title: "…", onclick, style: {"--x": 1}}, "text", child)`.
 * Attributes and children that are null, undefined or false are left out.
 */
const element = (...description) => create("http://www.w3.org/1999/xhtml", ...description);
const shape = (...description) => create("http://www.w3.org/2000/svg", ...description);

function create(namespace, selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElementNS(namespace, tag);
  if (classes.length) node.classList.add(...classes);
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

// The buttons under a table. Where the browser withholds its clipboard, as over plain HTTP, the text is saved instead.
document.addEventListener("click", async ({ target }) => {
  const { copy, file } = target.dataset ?? {};
  if (!copy) return;
  try {
    await navigator.clipboard.writeText(copy);
    target.parentNode.querySelector("output").value = `Copied as ${target.textContent}.`;
  } catch {
    saveFile(file, "text/plain", copy);
  }
});

/** The pixels that a table can have on paper, at the size of its letters on the screen. */
const PAPER_WIDTH = 760;

function fitTables(width) {
  const holders = [...document.querySelectorAll(".fitting")];
  for (const holder of holders) holder.classList.remove("stacked");
  for (const holder of holders) holder.firstElementChild.style.width = 0;
  const tooWide = holders.filter((holder) => holder.firstElementChild.offsetWidth > (width ?? holder.clientWidth));
  for (const holder of holders) holder.firstElementChild.style.width = "";
  for (const holder of tooWide) holder.classList.add("stacked");
}

addEventListener("beforeprint", () => fitTables(PAPER_WIDTH));
for (const event of ["load", "resize", "afterprint"]) addEventListener(event, () => fitTables());
