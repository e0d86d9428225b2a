// One screen at a time, by mouse, by touch or by keyboard.

const PARTS = ["welcome", "screen", "overview"];
/** In milliseconds. A click this soon after a screen or a question appears is the second half of a double tap. */
const SETTLING = 500;

let current = null; // The screen that the rater is on, or was on last.
let shownAt = 0;
let isNegative = false; // A minus sign has been typed.

const signed = (value, scale) => (value < 0 ? `−${-value}` : value > 0 && scale.lowest < 0 ? `+${value}` : `${value}`);
const fieldsets = () => [...byId("prompts").querySelectorAll("fieldset")];
const isAsking = () => document.querySelector("dialog[open]") !== null;

function showPart(part) {
  for (const each of PARTS) byId(each).hidden = each !== part;
  byId("wrong-file").hidden = true;
  drawProgress();
  scrollTo(0, 0);
  byId(part).querySelector("h1")?.focus({ preventScroll: true });
}

function drawProgress() {
  const finished = ratings.filter((_, screen) => isFinished(screen)).length;
  const isDone = finished === ratings.length;
  byId("status").textContent = `${finished} of ${ratings.length} done`;
  Object.assign(byId("progress"), { max: ratings.length, value: finished });
  byId("start").textContent = countGiven() || current !== null ? "Continue" : "Start";
  byId("start-over").hidden = !countGiven();
  byId("outcome").textContent = isDone ? "All done" : "Your screens";
  byId("unsaved").hidden = !isDone || Boolean(file);
  byId("saved").hidden = !isDone || !file;
  byId("file-name").textContent = file ?? "";
  [...byId("steps").children].forEach((step, screen) => {
    step.classList.toggle("finished", isFinished(screen));
    step.ariaLabel = `Screen ${screen + 1}, ${isFinished(screen) ? "done" : "not done"}`;
  });
  if (current === null) return;
  byId("next").disabled = !isFinished(current);
  fieldsets().forEach((fieldset, prompt) => {
    for (const button of fieldset.querySelectorAll("button"))
      button.ariaPressed = Number(button.value) === ratings[current][prompt];
  });
}

function showScreen(screen) {
  [current, shownAt] = [screen, performance.now()];
  const { question, texts, prompts, picture, tags } = data.screens[screen];
  byId("picture").hidden = !picture;
  fill(byId("picture"), picture && taggedImage(picture, tags, "The image in question"));
  fill(
    byId("texts"),
    Object.entries(question ? { question, ...texts } : texts).map(([label, text]) => [
      element("dt.label", {}, label),
      element("dd", { dir: "auto" }, text || emptyText()),
    ]),
  );
  fill(byId("prompts"), prompts.map(promptFields));
  byId("place").textContent = `${screen + 1} of ${ratings.length}`;
  byId("back").disabled = screen === 0;
  showPart("screen");
  focusOn(Math.max(0, ratings[screen].indexOf(null)));
}

const focusOn = (prompt) => fieldsets()[prompt].focus({ preventScroll: true });

/**
 * The prompt that has the focus is the one that is highlighted, whose box is outlined, and that a digit rates.
 * Its numbers are not radio buttons, which the arrow keys would change.
 */
function promptFields({ text, scale, heading, box }, prompt) {
  const choose = (value) => (event) => {
    rate(prompt, value);
    // A finger cannot hover, so the next box is shown for it.
    focusOn(event.pointerType === "touch" ? Math.min(prompt + 1, ratings[current].length - 1) : prompt);
  };
  const values = Array.from({ length: scale.highest - scale.lowest + 1 }, (_, step) => scale.lowest + step);
  return [
    heading ? element("h2", {}, heading) : null,
    element(
      "fieldset",
      {
        tabindex: 0,
        onfocusin: () => outline(box),
        onpointermove: (event) => (event.movementX || event.movementY) && focusOn(prompt),
      },
      element("legend", { dir: "auto" }, text || emptyText()),
      element(
        "div.scale",
        {},
        values.map((value) => element("button", { value, tabindex: -1, onclick: choose(value) }, signed(value, scale))),
      ),
      element(
        "div.ends.faint",
        {},
        scale.labels.map((label) => element("span", {}, label)),
      ),
    ),
  ];
}

/** Draws a piece of evidence's box over the image. */
function outline(box) {
  const { picture } = data.screens[current];
  byId("picture").querySelector(".box")?.remove();
  if (!(box && picture)) return;
  const [left, top, width, height] = box.map((value, axis) =>
    percent(value / (axis % 2 ? picture.height : picture.width)),
  );
  byId("picture")
    .querySelector(".image")
    .append(element("span.box", { style: { left, top, width, height } }));
}

function rate(prompt, value) {
  ratings[current][prompt] = value;
  noteChange();
  drawProgress();
}

function resume() {
  if (firstUnfinished() < 0) showPart("overview");
  else showScreen(firstUnfinished());
}

function moveOn() {
  if (current + 1 < ratings.length) showScreen(current + 1);
  else resume();
}

/** A digit rates the prompt that has the focus, and hands the focus to the next. */
function type(digit) {
  const all = fieldsets();
  const focused = all.findIndex((each) => each.contains(document.activeElement));
  const [prompt, value] = [focused < 0 ? ratings[current].indexOf(null) : focused, isNegative ? -digit : digit];
  if (!all[prompt]?.querySelector(`[value="${value}"]`)) return;
  rate(prompt, value);
  (all[prompt + 1] ?? all[ratings[current].indexOf(null)] ?? byId("next")).focus();
}

/** Resolves to the value of the button that was pressed, or to "" after Escape. */
function ask(id, question) {
  const dialog = byId(id);
  dialog.querySelector("p").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  shownAt = performance.now();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

async function load({ target }) {
  const loaded = parseExport(await target.files[0].text());
  target.value = "";
  byId("wrong-file").hidden = loaded !== null;
  if (!loaded) return;
  const conflicts = countConflicts(loaded);
  const age = loaded.changed ? ` The file is ${loaded.changed < changed ? "older" : "newer"}.` : "";
  const question = `The file and this page differ in ${counted(conflicts, "rating")}.${age}`;
  const choice = conflicts ? await ask("conflict", question) : "page";
  if (!choice) return;
  merge(loaded, choice === "file");
  resume();
}

async function startOver() {
  if (!(await ask("erase", `Remove your ${counted(countGiven(), "rating")} from this browser?`))) return;
  forget();
  showScreen(0);
}

function ignoreSecondTap(event) {
  if (!event.detail || event.timeStamp - shownAt > SETTLING) return;
  event.preventDefault();
  event.stopPropagation();
}
for (const id of ["prompts", "conflict", "erase"]) byId(id).addEventListener("click", ignoreSecondTap, true);

document.addEventListener("keydown", (event) => {
  if (byId("screen").hidden || isAsking()) return;
  if (event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
  if (/^\d$/.test(event.key) && !event.repeat) type(Number(event.key));
  if (event.key === "Enter" && !event.target.closest("button")) {
    event.preventDefault();
    byId("next").click();
  }
  isNegative = event.key === "-";
});

// The same page in another tab must not undo this one's ratings.
addEventListener("storage", ({ key }) => {
  if (key !== STORAGE_KEY) return;
  recall();
  drawProgress();
});

// The styles need these to keep the image in view without hiding anything behind it.
const heights = new ResizeObserver(() => {
  for (const id of ["subject", "picture"])
    byId("screen").style.setProperty(`--${id}-height`, `${byId(id).offsetHeight}px`);
});
for (const id of ["subject", "picture"]) heights.observe(byId(id));

fill(
  byId("steps"),
  ratings.map((_, screen) => element("button", { onclick: () => showScreen(screen) }, screen + 1)),
);
byId("help").addEventListener("click", () => showPart("welcome"));
byId("all").addEventListener("click", () => showPart("overview"));
byId("start").addEventListener("click", () => (current === null ? resume() : showScreen(current)));
byId("start-over").addEventListener("click", startOver);
byId("load").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", load);
byId("back").addEventListener("click", () => showScreen(current - 1));
byId("next").addEventListener("click", moveOn);
for (const button of document.querySelectorAll(".save")) {
  button.addEventListener("click", () => {
    save();
    drawProgress();
  });
}

recall();
if (countGiven()) resume();
else showPart("welcome");
