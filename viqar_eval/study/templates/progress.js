// A rater's ratings: kept in the browser between visits, saved as a file, and loaded from one.

const STORAGE_KEY = `viqar-eval/${data.export.study}/${data.export.rater}`;

/** `ratings[screen][prompt]`, null until given. */
let ratings = data.screens.map((screen) => screen.prompts.map(() => null));

const isFinished = (screen) => !ratings[screen].includes(null);
const firstUnfinished = () => ratings.findIndex((_, screen) => !isFinished(screen));
const exported = () => JSON.stringify({ ...data.export, ratings });
const isOnScale = (value, { lowest, highest }) => Number.isInteger(value) && value >= lowest && value <= highest;

function complain(problem) {
  byId("problem").textContent = problem;
  byId("problem").hidden = !problem;
}

/** Adds the ratings of an export of this very page to those already given, and says whether it was one. */
function adopt(text) {
  let saved;
  try {
    saved = JSON.parse(text);
  } catch {
    return false;
  }
  if (Object.entries(data.export).some(([name, value]) => saved?.[name] !== value)) return false;
  ratings = data.screens.map(({ prompts }, screen) =>
    prompts.map(({ scale }, prompt) => {
      const value = saved.ratings?.[screen]?.[prompt];
      return isOnScale(value, scale) ? value : ratings[screen][prompt];
    }),
  );
  return true;
}

/** A browser may refuse storage, as in a private window or a mail program's preview. */
function withStorage(work) {
  try {
    work(localStorage);
  } catch {
    complain("This browser cannot keep your progress. Save your ratings before you close the page.");
  }
}

const remember = () => withStorage((storage) => storage.setItem(STORAGE_KEY, exported()));
const recall = () => withStorage((storage) => adopt(storage.getItem(STORAGE_KEY)));

function save() {
  const href = URL.createObjectURL(new Blob([exported()], { type: "application/json" }));
  element("a", { href, download: `${data.export.rater}-${data.export.study}.json` }).click();
}
