// What the reader has chosen to look at, and the items that this selects. The page's address is its only record.

const MILLION = 1e6; // Item scores are whole millionths.

const everyItem = data.ids.map((_, item) => item);
const everySystem = data.systems.map((_, system) => system);
const findColumn = (field, metric) => data.columns.find((each) => each.field === field && each.metric === metric);
const columnName = (column) => `${column.field} ${column.metric}`;
const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let view;

/** Whatever the address lacks or has wrong takes its default. */
function readView() {
  const asked = address();
  const system = data.systems.indexOf(asked.system);
  view = {
    column: data.columns.find((each) => columnName(each) === asked.score) ?? data.columns[data.opening],
    system: system < 0 ? data.systems.length - 1 : system,
    order: ORDERS[asked.order]?.offered ? asked.order : "file",
    query: asked.search ?? "",
    terms: parseQuery(asked.search ?? ""),
    page: Math.max(1, parseInt(asked.page) || 1),
  };
  view.filters = Object.entries(FILTERS)
    .map(([name, filter]) => ({ name, ...(name in asked && filter(asked[name])) }))
    .filter((filter) => filter.items);
}

/** The link to the present view with some changes, of which null removes one. It starts at the first page. */
function linkTo(changes) {
  const entries = Object.entries({ ...address(), page: null, ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => isPresent(value) && value !== ""))}`;
}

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

const OUTCOMES = { won: 1, tied: 0, lost: -1 };
const itemsWith = (outcome) =>
  everyItem.filter((item) => gainOf(item) !== null && Math.sign(gainOf(item)) === OUTCOMES[outcome]);

/** The items with which any system has a problem. */
const PROBLEMS = {
  unread: { label: "Unread replies", items: [...new Set(data.unread.flat())] },
  unscored: { label: "Unscored", items: [...new Set(data.columns.flatMap((column) => column.unscored.flat()))] },
};

/** Each turns its value in the address into a label and some items, or into nothing. */
const FILTERS = {
  item: (id) => ({ label: `id ${id}`, items: everyItem.filter((item) => data.ids[item] === id) }),
  slice(name) {
    const all = data.slicings.flatMap(({ key, slices }) => slices.map((slice) => ({ key, ...slice })));
    const slice = all.find(({ key, value }) => `${key}=${value}` === name);
    return slice && { label: `${slice.key}: ${slice.value}`, items: slice.items };
  },
  bar(name) {
    const [number, system, bin] = name.split(".").map(Number);
    const column = data.columns[number];
    if (!column?.values[system]) return null;
    const bins = binsOf(column);
    return {
      label: `${data.short_names[system]}, ${columnName(column)}: ${rangeName(bins, bin)}`,
      items: everyItem.filter((item) => bins.of(column.values[system][item]) === bin),
    };
  },
  outcome: (name) =>
    hasRivals && {
      label: `${data.short_names[view.system]} ${name} against ${data.short_names[rival()]}`,
      items: itemsWith(name),
    },
  only: (name) => PROBLEMS[name],
};
const NO_FILTERS = Object.fromEntries(["search", ...Object.keys(FILTERS)].map((name) => [name, null]));

let searchable; // Built at the first search, so that the page opens at once.

function searchableText(item) {
  const texts = Object.values(data.fields).flatMap((field) => [
    ...field.references[item].map((text) => field.texts[text]),
    ...everySystem.map((system) => field.texts[field.predictions[entryOf(system, item)]]),
    ...(field.choices?.items[item]?.options ?? []),
  ]);
  return [data.ids[item], data.questions[item], ...texts, ...data.replies.map((replies) => replies[item])].join("\n");
}

function selectItems() {
  let items = everyItem;
  for (const filter of view.filters) {
    const kept = new Set(filter.items);
    items = items.filter((item) => kept.has(item));
  }
  if (view.terms.length) {
    searchable ??= everyItem.map(searchableText);
    items = items.filter((item) => hasTerms(searchable[item], view.terms));
  }
  const { key } = ORDERS[view.order];
  if (key) {
    const keys = everyItem.map((item) => key(item) ?? -Number.MAX_VALUE);
    items = items.toSorted((first, second) => keys[second] - keys[first]);
  }
  const named = view.query ? items.findIndex((item) => data.ids[item] === view.query.trim()) : -1;
  return named > 0 ? [items[named], ...items.toSpliced(named, 1)] : items;
}
