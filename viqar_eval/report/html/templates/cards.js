// One item: its image, its question, and each system's texts beside the references.

function itemCard(item) {
  const picture = data.pictures[data.picture_of[item]];
  const slices = data.slicings.flatMap(({ key, slices }) =>
    slices.filter((slice) => slice.items.includes(item)).map(({ value }) => element("span.tag", { title: key }, value)),
  );
  return element(
    "article.card",
    {},
    picture && element("img", { src: picture, alt: `The image of item ${data.ids[item]}` }),
    element(
      "div.content",
      {},
      element("p.row.small.faint", {}, element("span.id", {}, data.ids[item]), slices, reason(item)),
      data.questions[item] ? element("h3", { dir: "auto" }, data.questions[item]) : null,
      Object.keys(data.fields).map((name) => fieldLines(name, item)),
      hasScores && everyScore(item),
    ),
  );
}

/** Why the item has its place in the chosen order. */
function reason(item) {
  const say = (text) => element("span.reason.pushed", {}, text);
  if (view.order === "disagreement") {
    const field = disputedField();
    const { high_column, low_column, high, low } = data.disagreements[field][view.system];
    const [above, below] = [high_column, low_column].map((columns) => data.columns[columns[item]].metric);
    return say(`${field}: percentile ${high[item]} by ${above}, ${low[item]} by ${below}`);
  }
  if (!["gains", "losses"].includes(view.order) || gainOf(item) === null) return null;
  return say(`${gainOf(item) > 0 ? "+" : ""}${spell(gainOf(item))} against ${data.systems[rival()]}`);
}

function fieldLines(name, item) {
  const field = data.fields[name];
  const references = element("div.references");
  const showMatchesOf = (system) => fill(references, referenceTexts(field, item, system));
  showMatchesOf(view.system);

  // Short answers have a metric of their own, which the rationales lack.
  const column = findColumn(name, view.column?.metric) ?? data.columns.find((each) => each.field === name);
  const lines = data.systems.map((_, system) => {
    const entry = entryOf(system, item);
    return element(
      "div.line",
      { onmouseenter: () => showMatchesOf(system), onmouseleave: () => showMatchesOf(view.system) },
      systemName(system),
      element(
        "div",
        {},
        element(
          "p.prediction",
          { dir: "auto" },
          highlighted(field, field.predictions[entry], field.matches?.predicted[entry]),
        ),
        field.choices && chosenOptions(field.choices, item, entry),
      ),
      element(
        "span.score",
        { title: column && columnName(column) },
        name === "answer" && data.is_right[system] && verdict(data.is_right[system][item]),
        column && spell(column.values[system][item]),
      ),
    );
  });
  return element(
    `div.field.${name}`,
    {},
    element(
      "div.line",
      {},
      element("span.label", {}, `reference ${name}`),
      references,
      element("span.label", {}, column?.metric),
    ),
    lines,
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
      field.texts[number] ? highlighted(field, number, matchers) : element("span.faint", {}, "(no reference)"),
      times > 1 && element("span.faint.small", {}, ` ×${times}`),
    );
  });
}

const verdict = (isRight) => element(isRight ? "span.right" : "span.wrong", {}, isRight ? "✓ " : "✗ ");

function chosenOptions({ items, chosen }, item, entry) {
  const { options, right } = items[item];
  const best = (chosen[view.column?.metric] ?? Object.values(chosen)[0])[entry];
  return best.map((option) =>
    element(
      "p.choice.faint.small",
      {},
      right !== null && verdict(option === right),
      `${best.length > 1 ? "ties on" : "chooses"}: ${options[option]}`,
    ),
  );
}

function everyScore(item) {
  const distinct = (key) => [...new Set(data.columns.map((column) => column[key]))];
  const row = (field, system) =>
    element(
      "tr",
      {},
      element("td.words.faint", {}, system === 0 && field),
      element("td.words", {}, systemName(system)),
      distinct("metric").map((metric) => {
        const column = findColumn(field, metric);
        return element("td", {}, column && spell(column.values[system][item]));
      }),
    );
  const table = element(
    "table",
    {},
    element(
      "tr",
      {},
      ["", "", ...distinct("metric")].map((heading) => element("th", { scope: "col" }, heading)),
    ),
    distinct("field").map((field) => data.systems.map((_, system) => row(field, system))),
  );
  return element("details.small", {}, element("summary", {}, "All scores"), element("div.scrolling", {}, table));
}
