// Joins the controls to the view, and redraws what a change affects.

const PAGE_SIZE = 20;

let selected = [];

function update(change) {
  const redraw = change.column && change.column !== view.column;
  Object.assign(view, { page: 0 }, change);
  if (redraw) drawCharts();
  selected = selectItems();
  drawControls();
  drawPage();
}

function showItems(change) {
  update(change);
  byId("items").scrollIntoView();
}

function drawCharts() {
  const columns = data.columns.filter((column) => column.field === view.column.field);
  fill(
    byId("histograms"),
    columns.map((column) => histogram(column, showItems)),
  );
  fill(
    byId("slicings"),
    data.slicings.map((slicing) => sliceTable(slicing, showItems)),
  );
}

function drawControls() {
  byId("column").value = data.columns.indexOf(view.column);
  byId("system").value = view.system;
  for (const button of byId("orders").children) button.ariaPressed = button.value === view.order;

  const filter = (text, change) =>
    element("button.tag", { title: "Remove this filter", onclick: () => update(change) }, `${text} ×`);
  const { slice, range } = view;
  fill(
    byId("filters"),
    slice && filter(`${slice.key}: ${slice.value}`, { slice: null }),
    range && filter(`${columnName(range.column)}: ${rangeName(range.bins, range.bin)}`, { range: null }),
  );
  const total = counted(everyItem.length, "item");
  byId("count").textContent = selected.length < everyItem.length ? `${whole(selected.length)} of ${total}` : total;
}

function drawPage() {
  const pages = Math.ceil(selected.length / PAGE_SIZE);
  const cards = selected.slice(view.page * PAGE_SIZE, (view.page + 1) * PAGE_SIZE).map(itemCard);
  fill(byId("cards"), cards.length ? cards : element("p.card.faint", {}, "No item matches."));
  byId("pager").hidden = pages < 2;
  byId("page").textContent = `Page ${whole(view.page + 1)} of ${whole(pages)}`;
  byId("previous").disabled = view.page === 0;
  byId("next").disabled = view.page >= pages - 1;
}

function turnPage(step) {
  view.page += step;
  drawPage();
  byId("items").scrollIntoView();
}

const choices = (labels) => labels.map((label, value) => element("option", { value }, label));
fill(byId("column"), choices(data.columns.map(columnName)));
fill(byId("system"), choices(data.systems));
fill(
  byId("orders"),
  Object.entries(ORDERS).map(
    ([order, { label, offered }]) =>
      offered && element("button", { value: order, onclick: () => update({ order }) }, label),
  ),
);
if (hasRivals) {
  for (const legend of document.querySelectorAll(".legend"))
    fill(
      legend,
      data.systems.map((_, system) => systemName(system)),
    );
}

byId("column").addEventListener("change", ({ target }) => update({ column: data.columns[target.value] }));
byId("system").addEventListener("change", ({ target }) => update({ system: Number(target.value) }));
byId("search").addEventListener("input", ({ target }) => update({ words: parseQuery(target.value) }));
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
byId("show-disagreement").addEventListener("click", () => showItems({ order: "disagreement" }));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("items").scrollIntoView();
  byId("search").focus();
});

if (hasScores) drawCharts();
update({});
