// Histograms of item scores, and slices with their intervals. Both lead to the items behind them.

const BINS = 20;
const HUES = [262, 55, 165, 330, 205, 110, 20, 295, 140, 235, 80, 355];

const colourOf = (system) => ({ "--system": `oklch(0.64 0.15 ${HUES[system]})` });
const spell = (score) => (score === null ? "n/a" : score.toFixed(3));
const brief = (number) => String(Number(number.toPrecision(3)));
const columnName = (column) => `${column.field} ${column.metric}`;
const systemName = (system) => element("span.system", { style: colourOf(system) }, data.systems[system]);

/** Equal bins from zero, or below, to a round number past the highest score of any system. */
function binsOf(column) {
  let [least, most] = [0, 0];
  for (const values of column.values) {
    least = values.reduce((found, value) => Math.min(found, value), least);
    most = values.reduce((found, value) => Math.max(found, value), most);
  }
  const step = 10 ** Math.floor(Math.log10(most - least || 1));
  const [low, high] = [Math.floor(least / step) * step, Math.ceil((most || 1) / step) * step];
  return {
    edge: (bin) => low + ((high - low) * bin) / BINS,
    of: (value) =>
      value === null ? null : Math.min(BINS - 1, Math.floor(((value - low) * BINS) / (high - low) + 1e-9)),
  };
}

const rangeName = (bins, bin) => `${brief(bins.edge(bin))} to ${brief(bins.edge(bin + 1))}`;

function histogram(column, showItems) {
  const bins = binsOf(column);
  const counts = Array.from({ length: BINS }, () => data.systems.map(() => 0));
  column.values.forEach((values, system) => {
    for (const value of values) if (value !== null) counts[bins.of(value)][system]++;
  });
  const tallest = Math.max(1, ...counts.flat());
  const bars = counts.map((heights, bin) =>
    element(
      "button.bin",
      {
        title: `${rangeName(bins, bin)}: ${heights.map((count) => counted(count, "item")).join(", ")}`,
        disabled: !heights.some(Boolean),
        onclick: () => showItems({ column, range: { column, bins, bin } }),
      },
      heights.map((count, system) =>
        element("span", { style: { ...colourOf(system), height: count && `max(2px, ${percent(count / tallest)})` } }),
      ),
    ),
  );
  return element(
    "figure.card",
    { "aria-current": column === view.column && "true" },
    element("figcaption", {}, element("span.faint", {}, column.field), " ", column.metric),
    element("div.bins", {}, bars),
    element(
      "div.axis.faint.small",
      {},
      [0, BINS / 2, BINS].map((bin) => element("span", {}, brief(bins.edge(bin)))),
    ),
  );
}

function sliceTable({ key, slices, omitted }, showItems) {
  const column = data.columns.indexOf(view.column);
  const ends = slices.flatMap((slice) => slice.scores[column].flat()).filter(isPresent);
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const place = (score) => percent((score - least) / (most - least || 1));

  const span = ([value, low, high], system) =>
    element(
      "div.span",
      { style: colourOf(system), title: `${data.systems[system]}: ${spell(value)} [${spell(low)}, ${spell(high)}]` },
      value !== null && [
        element("i", { style: { left: place(low ?? value), right: `calc(100% - ${place(high ?? value)})` } }),
        element("b", { style: { left: place(value) } }),
      ],
    );
  const rows = slices.map(({ value, items, scores }) =>
    element(
      "tr",
      {},
      element(
        "td.words",
        {},
        element("button.link", { onclick: () => showItems({ slice: { key, value, items } }) }, value),
      ),
      element("td.faint", {}, whole(items.length)),
      scores[column].map(([score]) => element("td", {}, spell(score))),
      element("td.spans", {}, scores[column].map(span)),
    ),
  );
  const headings = ["items", ...data.systems, ""].map((heading) => element("th", { scope: "col" }, heading));
  return element(
    "div.card",
    {},
    element("h3", {}, `${columnName(view.column)} by ${key}`),
    element(
      "div.scrolling",
      {},
      element("table", {}, element("tr", {}, element("th.words", { scope: "col" }, key), headings), rows),
    ),
    omitted > 0 && element("p.faint.small", {}, `${counted(omitted, "smaller slice")} left out.`),
  );
}
