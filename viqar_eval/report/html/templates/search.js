// Finding words in texts, and marking them on the page.

// Chinese, Japanese and Thai put no spaces between words, so their letters never continue one.
const IN_A_WORD = String.raw`[[\p{L}\p{N}\p{M}]--[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Thai}]]`;
const STARTS_A_WORD = new RegExp(`^${IN_A_WORD}`, "v");
const ENDS_A_WORD = new RegExp(`${IN_A_WORD}$`, "v");

/** Each term matches whole words. Quotes keep a phrase together, and a final `*` lets a word go on. */
function parseQuery(query) {
  return [...query.matchAll(/"([^"]+)"?|[^\s"]+/g)].map(([word, phrase]) => {
    const text = (phrase ?? word).replace(/(?<=.)\*$/, "");
    const before = STARTS_A_WORD.test(text) ? `(?<!${IN_A_WORD})` : "";
    const after = text !== (phrase ?? word) ? `${IN_A_WORD}*` : ENDS_A_WORD.test(text) ? `(?!${IN_A_WORD})` : "";
    const pattern = new RegExp(before + text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + after, "giv");
    return { letters: text.toLowerCase(), pattern };
  });
}

/** Looking for the letters first is many times faster. */
const hasTerms = (text, terms) =>
  terms.every(({ letters, pattern }) => text.toLowerCase().includes(letters) && text.search(pattern) >= 0);

/** A hit may run across METEOR's marks, so each text node gets its own part of it. */
function markHits(container, terms) {
  for (const { pattern } of terms) {
    for (const searched of container.querySelectorAll(".searched")) {
      const hits = [...searched.textContent.matchAll(pattern)].reverse();
      const walker = document.createTreeWalker(searched, NodeFilter.SHOW_TEXT);
      const nodes = [];
      while (walker.nextNode()) nodes.push(walker.currentNode);
      let offset = 0;
      for (const node of nodes) {
        const { length } = node;
        for (const { 0: hit, index } of hits) {
          const [start, end] = [Math.max(0, index - offset), Math.min(length, index + hit.length - offset)];
          if (start >= end) continue;
          const range = new Range();
          range.setStart(node, start);
          range.setEnd(node, end);
          range.surroundContents(element("mark.hit"));
        }
        offset += length;
      }
    }
  }
}
