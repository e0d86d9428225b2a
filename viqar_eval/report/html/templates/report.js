// Joins the controls to the address, and draws the view that the address names.

let isTyping = false; // The last step in the history is this search, so more letters only amend it.
let charted = null; // The column that the charts show.

function go(changes, { typing = false } = {}) {
  const link = linkTo(changes);
  if (link !== (location.hash || "#")) history[typing && isTyping ? "replaceState" : "pushState"](null, "", link);
  isTyping = typing;
  draw();
}

/** Takes the keyboard along too. */
function moveTo(id) {
  byId(id).scrollIntoView();
  byId(id).querySelector("h2").focus({ preventScroll: true });
}

/** For a bar, a slice or a count: exactly its items, whatever was filtered before. */
function showItems(changes) {
  go({ ...NO_FILTERS, ...changes });
  moveTo("items");
}

function turnTo(page) {
  go({ page: page > 1 && page });
  moveTo("items");
}

function draw() {
  readView();
  if (hasScores && charted !== view.column) drawCharts();
  if (hasRivals) drawOutcomes();
  const selected = selectItems();
  drawControls(selected.length);
  drawItems(selected);
}

function drawCharts() {
  charted = view.column;
  const columns = data.columns.filter((column) => column.field === view.column.field);
  fill(
    byId("histograms"),
    columns.map((column) => histogram(column, showItems)),
  );
  byId("histograms").children[columns.indexOf(view.column)].ariaCurrent = "true";
  byId("meaning").textContent = data.meanings[view.column.field] ?? "";
  fill(byId("slicings"), data.slicings.map(sliceCard));
  if (document.readyState === "complete") fitTables();
}

/** Its table was written with the page, once for each column. */
function sliceCard(slicing, number) {
  const card = byId(`slices-${number}-${data.columns.indexOf(view.column)}`).content.firstElementChild.cloneNode(true);
  card.querySelectorAll("tbody td:first-child").forEach((cell, row) => {
    const { value } = slicing.slices[row];
    fill(cell, element("button.link", { onclick: () => showItems({ slice: `${slicing.key}=${value}` }) }, value));
  });
  const omission = `${counted(slicing.omitted, "smaller slice")} left out. \`compare --by\` tests every slice.`;
  if (slicing.omitted) card.append(element("p.faint.small", {}, omission));
  return element("div.slicing", {}, card, element("figure.card", {}, sliceChart(slicing)));
}

function drawOutcomes() {
  const counts = Object.keys(OUTCOMES).map((outcome) =>
    element("button", { onclick: () => showItems({ outcome }) }, `${outcome} ${whole(itemsWith(outcome).length)}`),
  );
  const [ours, theirs] = [view.system, rival()].map((system) => data.short_names[system]);
  const caption = `Item by item on ${columnName(view.column)}, ${ours} against ${theirs}:`;
  fill(byId("outcomes"), element("span.faint", {}, caption), counts);
}

function drawControls(count) {
  byId("column").value = data.columns.indexOf(view.column);
  byId("system").value = view.system;
  if (byId("search").value !== view.query) byId("search").value = view.query;
  for (const button of byId("orders").children) button.ariaPressed = button.value === view.order;
  for (const button of byId("problems").children) button.ariaPressed = button.value === address().only;

  const remove = (changes) => () => {
    go(changes);
    moveTo("items");
  };
  fill(
    byId("filters"),
    view.filters.map(({ name, label }) =>
      element("button.tag", { title: "Remove this filter", onclick: remove({ [name]: null }) }, `${label} ×`),
    ),
    view.filters.length + view.terms.length > 0 &&
      element("button.link.control", { onclick: remove(NO_FILTERS) }, "Clear all"),
  );
  const total = counted(everyItem.length, "item");
  byId("count").textContent = count < everyItem.length ? `${whole(count)} of ${total}` : total;
}

function drawItems(selected) {
  const pages = Math.ceil(selected.length / data.page_size);
  view.page = Math.max(1, Math.min(view.page, pages));
  const cards = selected.slice((view.page - 1) * data.page_size, view.page * data.page_size).map(itemCard);
  markHits(fill(byId("cards"), cards.length ? cards : element("p.card.faint", {}, "No item matches.")), view.terms);
  byId("pager").hidden = pages < 2;
  Object.assign(byId("page"), { max: pages, value: view.page });
  byId("pages").textContent = whole(pages);
  for (const [id, page] of Object.entries({ first: 1, previous: view.page - 1, next: view.page + 1, last: pages }))
    Object.assign(byId(id), { disabled: page < 1 || page > pages || page === view.page, onclick: () => turnTo(page) });
}

const choices = (labels) => labels.map((label, value) => element("option", { value }, label));
fill(byId("column"), choices(data.columns.map(columnName)));
fill(byId("system"), choices(data.short_names));
fill(
  byId("orders"),
  Object.entries(ORDERS).map(
    ([order, { label, offered }]) =>
      offered && element("button", { value: order, onclick: () => go({ order }) }, label),
  ),
);
fill(
  byId("problems"),
  Object.entries(PROBLEMS).map(([name, { label, items }]) => {
    const toggle = () => go({ only: address().only !== name && name });
    return items.length > 0 && element("button", { value: name, onclick: toggle }, `${label} (${whole(items.length)})`);
  }),
);
if (hasRivals) {
  for (const legend of document.querySelectorAll(".legend")) fill(legend, everySystem.map(systemName));
}

byId("column").addEventListener("change", ({ target }) => go({ score: columnName(data.columns[target.value]) }));
byId("system").addEventListener("change", ({ target }) => go({ system: data.systems[target.value] }));
byId("search").addEventListener("input", ({ target }) => go({ search: target.value }, { typing: true }));
byId("page").addEventListener("change", ({ target }) => turnTo(Number(target.value)));
byId("show-disagreement").addEventListener("click", () => showItems({ order: "disagreement" }));
byId("cards").addEventListener("click", (event) => {
  if (!event.target.closest("a.id") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  showItems({ order: null, item: event.target.closest("a.id").textContent });
});
// A link to a section must not take the view out of the address.
document.querySelector("nav").addEventListener("click", (event) => {
  if (!event.target.hash) return;
  event.preventDefault();
  moveTo(event.target.hash.slice(1));
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("items").scrollIntoView();
  byId("search").focus();
});
addEventListener("popstate", () => {
  isTyping = false;
  draw();
});

draw();
// A link to some items opens at them.
if (view.filters.length || view.query || view.page > 1 || view.order !== "file")
  addEventListener("load", () => byId("items").scrollIntoView());
