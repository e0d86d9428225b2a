// One item: its image, its question, and each system's texts beside the references.

/** From millionths. A half rounds away from zero, since the digits that were cut off can only have added to it. */
const spell = (score) =>
  score === null ? "n/a" : ((Math.sign(score) * Math.round(Math.abs(score) / 1000)) / 1000).toFixed(3);
const spellItem = (column, system, item) =>
  column.unscored[system].includes(item) ? "unscored" : spell(column.values[system][item]);
const searched = (selector, ...children) => element(`${selector}.searched`, { dir: "auto" }, children);

function itemCard(item) {
  const [id, picture] = [data.ids[item], data.pictures[data.picture_of[item]]];
  // A value such as True or 3 says nothing without its key.
  const tag = (key, value) =>
    element("span.tag", { title: key }, /^(True|False|\(none\)|[-\d.]+)$/.test(value) ? `${key}: ${value}` : value);
  const slices = data.slicings.flatMap(({ key, slices }) =>
    slices.filter((slice) => slice.items.includes(item)).map(({ value }) => tag(key, value)),
  );
  const link = { href: linkTo({ ...NO_FILTERS, order: null, item: id }), title: "The link to this item" };
  return element(
    "article.card",
    {},
    picture && taggedImage(picture, data.tags[item] ?? {}, `The image of item ${id}`),
    element(
      "div.content",
      {},
      element("p.row.small.faint", {}, element("a.id.searched", link, id), slices, placing(item)),
      data.questions[item] ? searched("h3", data.questions[item]) : null,
      Object.keys(data.fields).map((name) => fieldLines(name, item)),
      replyLines(item),
      hasScores && everyScore(item),
    ),
  );
}

/** Why the item has its place in the chosen order. */
function placing(item) {
  const say = (text) => element("span.placing.pushed", {}, text);
  if (view.order === "file") return null;
  if (view.order === "disagreement") {
    const field = disputedField();
    const { high_column, low_column, high, low } = data.disagreements[field][view.system];
    const [above, below] = [high_column, low_column].map((columns) => data.columns[columns[item]].metric);
    return say(`${field}: percentile ${high[item]} by ${above}, ${low[item]} by ${below}`);
  }
  if (["best", "worst"].includes(view.order)) return say(`${columnName(view.column)}: ${spell(scoreOf(item))}`);
  const gain = `${gainOf(item) > 0 ? "+" : ""}${spell(gainOf(item))}`;
  return say(`${columnName(view.column)}: ${gain} against ${data.short_names[rival()]}`);
}

/** The chosen score where it speaks of this field. Short answers have a metric of their own, which rationales lack. */
function columnBeside(name) {
  const about = { task: "answer", filtered: "rationale", scaled: "rationale" }[view.column?.field];
  if (about === name) return view.column;
  return findColumn(name, view.column?.metric) ?? data.columns.find((each) => each.field === name);
}

const line = (head, body, tail, attributes = {}) =>
  element("div.line", attributes, head, element("div", {}, body), tail);

function fieldLines(name, item) {
  const [field, column] = [data.fields[name], columnBeside(name)];
  const references = element("div.references", {}, referenceTexts(field, item, view.system));
  const showMatchesOf = (system) => markHits(fill(references, referenceTexts(field, item, system)), view.terms);
  const lines = everySystem.map((system) => {
    const entry = entryOf(system, item);
    return line(
      systemName(system),
      [
        searched("p.prediction", highlighted(field, field.predictions[entry], field.matches?.predicted[entry])),
        reasons(name, system, item),
      ],
      element(
        "span.score",
        {},
        name === "answer" && data.is_right[system] && tick(data.is_right[system][item]),
        column && spellItem(column, system, item),
      ),
      { onmouseenter: () => showMatchesOf(system), onmouseleave: () => showMatchesOf(view.system) },
    );
  });
  const heading = column && (column.field === name ? column.metric : columnName(column));
  return element(
    `div.field.${name}`,
    {},
    line(element("span.label", {}, `reference ${name}`), references, element("span.label", {}, heading)),
    lines,
    field.choices?.items[item] && line(element("span.label", {}, "options"), optionList(field.choices, item)),
  );
}

/** Each distinct reference once. The one that METEOR liked best for this system shows its matches. */
function referenceTexts(field, item, system) {
  const entry = entryOf(system, item);
  const numbers = field.references[item];
  return [...new Set(numbers)].map((number) => {
    const times = numbers.filter((other) => other === number).length;
    const matchers = numbers[field.matches?.reference[entry]] === number && field.matches.referenced[entry];
    return element(
      "p.reference",
      { dir: "auto" },
      field.texts[number]
        ? searched("span", highlighted(field, number, matchers))
        : element("span.faint", {}, "(no reference)"),
      times > 1 && element("span.faint.small", {}, ` ×${times}`),
    );
  });
}

/** What metrics said of this text in words, such as a judge's reason, or why they could not score it. */
function reasons(field, system, item) {
  return data.columns
    .filter((column) => column.field === field || (column.field === "task" && field === "answer"))
    .filter((column) => column.reasons[system][item] || column.unscored[system].includes(item))
    .map((column) =>
      element(
        "p.reason.small.faint",
        { dir: "auto" },
        element("b", {}, `${column.metric}, ${spellItem(column, system, item)}`),
        column.reasons[system][item] && `: ${column.reasons[system][item]}`,
      ),
    );
}

const tick = (isRight) => element(isRight ? "span.right" : "span.wrong", {}, isRight ? "✓ " : "✗ ");

function optionList({ items, chosen }, item) {
  const { options, right } = items[item];
  const choices = chosen[view.column?.metric] ?? Object.values(chosen)[0];
  const choosers = (option) =>
    everySystem.map((system) => {
      const best = choices[entryOf(system, item)];
      const how = best.length > 1 ? "tie for " : "chosen by ";
      return best.includes(option) && element("span.choice.tag", {}, how, systemName(system));
    });
  return element(
    "ol.options.small",
    { type: "A" },
    options.map((text, option) =>
      element("li", {}, option === right && tick(true), searched("span", text), choosers(option)),
    ),
  );
}

/** The raw replies that the texts above were taken from. */
function replyLines(item) {
  const lines = everySystem.map((system) => {
    const [reply, isUnread] = [data.replies[system][item], data.unread[system].includes(item)];
    if (!isPresent(reply) && !isUnread) return null;
    return line(
      systemName(system),
      isPresent(reply) && searched("p.reply.small", reply || emptyText()),
      isUnread && element("span.unread.warning.small", {}, "could not be read"),
    );
  });
  return lines.some(Boolean) && element("div.field", {}, element("p.label", {}, "raw reply"), lines);
}

function everyScore(item) {
  const table = () =>
    element(
      "table",
      {},
      element(
        "tr",
        {},
        element("th"),
        everySystem.map((system) => element("th", { scope: "col" }, systemName(system))),
      ),
      data.columns.map((column) =>
        element(
          "tr",
          {},
          element("td.words", {}, columnName(column)),
          everySystem.map((system) => element("td", {}, spellItem(column, system, item))),
        ),
      ),
    );
  const holder = element("div.scrolling");
  const summary = element("summary.control", {}, "All scores");
  return element("details.small", { ontoggle: () => fill(holder, table()) }, summary, holder);
}
