// METEOR's matches, laid over the text as it was written.

const MATCHERS = ["exact", "stem", "synonym", "paraphrase"];
const LETTER = /[\p{L}\p{N}\p{M}]/gu;
const LONGEST_SKIP = 8;

/**
 * Tokenising moves spaces and punctuation but keeps letters in order, so a word is found by its letters alone.
 * A word that the text does not spell, such as `-lrb-` for a bracket, is passed over.
 */
function locate(text, words) {
  const places = [];
  let letters = "";
  for (const { 0: letter, index } of text.matchAll(LETTER)) {
    letters += letter.toLowerCase();
    while (places.length < letters.length) places.push({ start: index, end: index + letter.length });
  }
  let cursor = 0;
  return words.map((word) => {
    const wanted = word.match(LETTER)?.join("");
    const skipped = wanted ? letters.slice(cursor, cursor + wanted.length + LONGEST_SKIP).indexOf(wanted) : -1;
    if (skipped < 0) return null;
    const { start } = places[cursor + skipped];
    cursor += skipped + wanted.length;
    return { start, end: places[cursor - 1].end };
  });
}

/** A field's text as nodes. `matchers` has a digit for each of METEOR's words. */
function highlighted(field, number, matchers) {
  const text = field.texts[number];
  if (!text) return emptyText();
  if (!matchers) return text;
  const words = field.matches.sentences[number].map((word) => field.matches.words[word]);
  const runs = [];
  locate(text, words).forEach((span, position) => {
    if (!span) return;
    const matcher = MATCHERS[matchers[position]];
    if (runs.length && runs.at(-1).matcher === matcher) runs.at(-1).end = span.end;
    else runs.push({ ...span, matcher });
  });
  const nodes = [];
  let written = 0;
  for (const { start, end, matcher } of runs.filter((run) => run.matcher)) {
    nodes.push(text.slice(written, start), element(`mark.${matcher}`, { title: matcher }, text.slice(start, end)));
    written = end;
  }
  return [...nodes, text.slice(written)];
}
