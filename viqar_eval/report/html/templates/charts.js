// Histograms of item scores, and slices with their intervals. Each is an SVG that needs none of the page's styles.

const BINS = 20;
const COLOURS = "#5588e6 #d1722a #1fa67a #c568bd #00a0b8 #969200 #db6468 #9876df #59a145 #159ada #ba8000 #d46594";
const WIDTH = 320;

const colourOf = (system) => COLOURS.split(" ")[system];
const brief = (number) => String(Number(number.toPrecision(3)));
const systemName = (system) =>
  element(
    "span.system",
    { style: { "--system": colourOf(system) }, title: data.systems[system] },
    data.short_names[system],
  );

const label = (text, x, y, anchor = "middle", more = {}) =>
  shape("text", { x, y, "text-anchor": anchor, ...more }, text);
const rule = (x1, y1, x2, y2, opacity = 0.15) =>
  shape("line", { x1, y1, x2, y2, stroke: "currentColor", "stroke-opacity": opacity });

/** About `count` round numbers, from `least` or below to `most` or above. */
function ticks(least, most, count, finest = 0) {
  const rough = (most - least || 1) / count;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(finest, unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough));
  const [first, last] = [Math.floor(least / step), Math.ceil(most / step)];
  return Array.from({ length: Math.max(2, last - first + 1) }, (_, tick) => (first + tick) * step);
}

/** Maps the range of some ticks onto one of coordinates. */
const scale = (marks, from, to) => (value) => from + ((to - from) * (value - marks[0])) / (marks.at(-1) - marks[0]);

function chart(title, height, ...shapes) {
  const style = { "font-family": "Helvetica, Arial, sans-serif", "font-size": 10, fill: "currentColor" };
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${height}`, "aria-label": title, ...style }, shapes);
  const save = () => saveFile(`${title.replace(/[^\p{L}\p{N}]+/gu, "-")}.svg`, "image/svg+xml", withKey(svg, height));
  return [svg, element("button.link.small.control", { onclick: save }, "Save as SVG")];
}

/** The page has one key for all its charts, but a file needs its own. */
function withKey(svg, height) {
  const copy = svg.cloneNode(true);
  for (const target of copy.querySelectorAll(".target")) target.remove();
  let y = height;
  data.systems.forEach((name, system) => {
    copy.append(shape("circle", { cx: 44, cy: y + 9, r: 4, fill: colourOf(system) }));
    for (const line of name.match(/.{1,46}/gu)) copy.append(label(line, 53, (y += 13), "start"));
  });
  copy.setAttribute("viewBox", `0 0 ${WIDTH} ${y + 6}`);
  return new XMLSerializer().serializeToString(copy);
}

/** Equal bins from zero, or below, to a round number past the highest score of any system. */
function binsOf(column) {
  let [least, most] = [0, 0];
  for (const values of column.values) {
    for (const value of values) {
      if (value < least) least = value;
      if (value > most) most = value;
    }
  }
  most ||= MILLION;
  const step = 10 ** Math.floor(Math.log10(most - least));
  const [low, high] = [Math.floor(least / step) * step, Math.ceil(most / step) * step];
  return {
    edge: (bin) => (low + ((high - low) * bin) / BINS) / MILLION,
    of: (value) => (value === null ? null : Math.min(BINS - 1, Math.floor(((value - low) * BINS) / (high - low)))),
  };
}

const rangeName = (bins, bin) => `${brief(bins.edge(bin))} to ${brief(bins.edge(bin + 1))}`;

function histogram(column, showItems) {
  const [left, right, top, bottom] = [48, WIDTH - 12, 8, 128];
  const bins = binsOf(column);
  const counts = column.values.map((values) => {
    const own = Array(BINS).fill(0);
    for (const value of values) if (value !== null) own[bins.of(value)]++;
    return own;
  });
  const levels = ticks(0, Math.max(...counts.flat()), 4, 1);
  const [x, y] = [scale([0, BINS], left, right), scale(levels, bottom, top)];
  const width = (x(1) - x(0) - 1) / counts.length;

  function bar(system, bin, count) {
    const place = { x: x(bin) + 0.5 + system * width, width };
    const height = Math.max(1.5, bottom - y(count));
    const name = `${data.systems[system]}, ${rangeName(bins, bin)}: ${counted(count, "item")}`;
    const show = () =>
      showItems({
        score: columnName(column),
        system: data.systems[system],
        bar: `${data.columns.indexOf(column)}.${system}.${bin}`,
      });
    const asButton = { role: "button", tabindex: 0, onclick: show, onkeydown: ({ key }) => key === "Enter" && show() };
    return [
      shape("rect", { ...place, y: bottom - height, height, fill: colourOf(system) }),
      shape("rect.target", { ...place, y: top, height: bottom - top, ...asButton }, shape("title", {}, name)),
    ];
  }

  return element(
    "figure.card",
    {},
    element("figcaption", {}, element("span.faint", {}, column.field), " ", column.metric),
    chart(
      columnName(column),
      bottom + 32,
      levels.map((count) => [
        rule(left, y(count), right, y(count)),
        label(whole(count), left - 4, y(count) + 3, "end"),
      ]),
      counts.map((own, system) => own.map((count, bin) => count > 0 && bar(system, bin, count))),
      rule(left, bottom, right, bottom, 1),
      [0, 5, 10, 15, 20].map((bin) => [
        rule(x(bin), bottom, x(bin), bottom + 3, 1),
        label(brief(bins.edge(bin)), x(bin), bottom + 14),
      ]),
      label(columnName(column), (left + right) / 2, bottom + 28),
      label("items", -(top + bottom) / 2, 9, "middle", { transform: "rotate(-90)" }),
    ),
  );
}

/** A dot for each system in each slice, on its interval. */
function sliceChart({ key, slices }) {
  const column = data.columns.indexOf(view.column);
  const ends = slices.flatMap((slice) => slice.scores[column].flat()).filter(isPresent);
  if (!ends.length) return null;
  const names = slices.map(({ value }) => (value.length > 22 ? `${value.slice(0, 10)}…${value.slice(-11)}` : value));
  const marks = ticks(Math.min(...ends), Math.max(...ends), 4);
  const [left, right] = [14 + 6 * Math.max(...names.map((name) => name.length)), WIDTH - 16];
  const [x, rowHeight] = [scale(marks, left, right), 8 + 7 * data.systems.length];
  const bottom = rowHeight * slices.length;
  const rows = slices.map(({ scores }, row) => [
    label(names[row], left - 8, (row + 0.5) * rowHeight + 3, "end"),
    scores[column].map(([value, low, high], system) => {
      const [y, colour] = [row * rowHeight + 7.5 + 7 * system, colourOf(system)];
      return (
        value !== null && [
          shape("line", { x1: x(low ?? value), x2: x(high ?? value), y1: y, y2: y, stroke: colour }),
          shape("circle", { cx: x(value), cy: y, r: 2.6, fill: colour }),
        ]
      );
    }),
  ]);
  return chart(
    `${columnName(view.column)} by ${key}`,
    bottom + 32,
    marks.map((mark) => [rule(x(mark), 0, x(mark), bottom + 3), label(brief(mark), x(mark), bottom + 14)]),
    rule(left, bottom, right, bottom, 1),
    rows,
    label(columnName(view.column), (left + right) / 2, bottom + 28),
  );
}
