// What the reader has chosen to look at, and the items that this selects.

const everyItem = data.ids.map((_, item) => item);
const lastField = Object.keys(data.fields).at(-1);
const findColumn = (field, metric) => data.columns.find((each) => each.field === field && each.metric === metric);

const view = {
  column: findColumn(lastField, "meteor") ?? data.columns.find((each) => each.field === lastField) ?? data.columns[0],
  system: data.systems.length - 1,
  order: "file",
  words: [],
  slice: null, // {key, value, items}
  range: null, // {column, bins, bin}
  page: 0,
};

/** Where a system's text for an item lies in a field's lists. */
const entryOf = (system, item) => item * data.systems.length + system;
const scoreOf = (item, system = view.system) => view.column.values[system][item];
/** The baseline itself is held against the second system. */
const rival = () => (view.system === 0 ? 1 : 0);
const gainOf = (item) =>
  scoreOf(item) === null || scoreOf(item, rival()) === null ? null : scoreOf(item) - scoreOf(item, rival());
const negated = (value) => (value === null ? null : -value);

function disputedField() {
  return view.column.field in data.disagreements ? view.column.field : Object.keys(data.disagreements).at(-1);
}

function disagreementOf(item) {
  const { high, low } = data.disagreements[disputedField()][view.system];
  return high[item] - low[item];
}

const hasScores = data.columns.length > 0;
const hasRivals = hasScores && data.systems.length > 1;

/** Items are sorted by falling `key`. */
const ORDERS = {
  file: { label: "File order", offered: true },
  best: { label: "Best", offered: hasScores, key: (item) => scoreOf(item) },
  worst: { label: "Worst", offered: hasScores, key: (item) => negated(scoreOf(item)) },
  gains: { label: "Gains", offered: hasRivals, key: gainOf },
  losses: { label: "Losses", offered: hasRivals, key: (item) => negated(gainOf(item)) },
  disagreement: { label: "Metrics disagree", offered: Object.keys(data.disagreements).length > 0, key: disagreementOf },
};

let searchable; // Built at the first search, so that the page opens at once.

function searchableText(item) {
  const texts = Object.values(data.fields).flatMap((field) =>
    [...field.references[item], ...data.systems.map((_, system) => field.predictions[entryOf(system, item)])].map(
      (text) => field.texts[text],
    ),
  );
  return [data.ids[item], data.questions[item], ...texts].join("\n").toLowerCase();
}

/** The words of a query; quotes keep a phrase together. */
function parseQuery(query) {
  return [...query.toLowerCase().matchAll(/"([^"]+)"?|[^\s"]+/g)].map(([word, phrase]) => phrase ?? word);
}

function selectItems() {
  let items = view.slice?.items ?? everyItem;
  if (view.range) {
    const { column, bins, bin } = view.range;
    items = items.filter((item) => bins.of(column.values[view.system][item]) === bin);
  }
  if (view.words.length) {
    searchable ??= everyItem.map(searchableText);
    items = items.filter((item) => view.words.every((word) => searchable[item].includes(word)));
  }
  const { key } = ORDERS[view.order];
  if (!key) return items;
  const keys = everyItem.map((item) => key(item) ?? -Number.MAX_VALUE);
  return items.toSorted((first, second) => keys[second] - keys[first]);
}
