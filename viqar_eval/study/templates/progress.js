// A rater's ratings: kept in the browser between visits, saved as a file, and loaded from one.

const STORAGE_KEY = `viqar-eval/${data.export.study}/${data.export.rater}`;

/**
 * `ratings[screen][prompt]` is null until given. `changed` is the time of the last change, and `file` names the saved
 * file that holds them all, if there is one.
 */
let { ratings, changed, file } = progressOf({});

const isFinished = (screen) => !ratings[screen].includes(null);
const firstUnfinished = () => ratings.findIndex((_, screen) => !isFinished(screen));
const countGiven = () => ratings.flat().filter(isPresent).length;

function progressOf(saved) {
  const isOnScale = (value, { lowest, highest }) => Number.isInteger(value) && value >= lowest && value <= highest;
  return {
    ratings: data.screens.map(({ prompts }, screen) =>
      prompts.map(({ scale }, prompt) => {
        const value = saved.ratings?.[screen]?.[prompt];
        return isOnScale(value, scale) ? value : null;
      }),
    ),
    changed: Date.parse(saved.changed) || 0,
    file: saved.file,
  };
}

/** The progress in an export of this very page, and null for any other text. */
function parseExport(text) {
  try {
    const saved = JSON.parse(text);
    return Object.entries(data.export).every(([name, value]) => saved[name] === value) ? progressOf(saved) : null;
  } catch {
    return null;
  }
}

const exported = (more) =>
  JSON.stringify({ ...data.export, changed: changed ? new Date(changed) : null, ratings, ...more });

/** A change counts as later than all that it builds on, even if another computer's clock was ahead. */
function noteChange(after = 0) {
  [changed, file] = [Math.max(Date.now(), changed + 1, after + 1), undefined];
  remember();
}

const countConflicts = (other) =>
  ratings.flatMap((values, screen) =>
    values.filter((value, prompt) => value !== null && (other.ratings[screen][prompt] ?? value) !== value),
  ).length;

/** Takes every rating that either side has. */
function merge(other, preferTheirs) {
  const [first, second] = preferTheirs ? [other.ratings, ratings] : [ratings, other.ratings];
  ratings = first.map((values, screen) => values.map((value, prompt) => value ?? second[screen][prompt]));
  noteChange(other.changed);
}

function forget() {
  ({ ratings } = progressOf({}));
  noteChange();
}

/** A browser may refuse storage, as in a private window or a mail program's preview. */
function withStorage(work) {
  try {
    work(localStorage);
  } catch {
    byId("no-storage").hidden = false;
  }
}

const remember = () => withStorage((storage) => storage.setItem(STORAGE_KEY, exported({ file })));
const recall = () =>
  withStorage((storage) => ({ ratings, changed, file } = parseExport(storage.getItem(STORAGE_KEY)) ?? progressOf({})));

/** A rater's files sort by name from the oldest to the newest. */
function save() {
  const time = new Date(changed || Date.now()).toISOString().replace(/[-:]|\.\d+/g, "");
  file = `${data.export.rater}-${data.export.study}-${time}.json`;
  saveFile(file, "application/json", exported());
  remember();
}
