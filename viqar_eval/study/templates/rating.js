// One screen at a time, by mouse or by keyboard.

const PARTS = ["welcome", "screen", "farewell"];

let current = 0;
let isNegative = false; // A minus sign has been typed.

const signed = (value, scale) => (value < 0 ? `−${-value}` : value > 0 && scale.lowest < 0 ? `+${value}` : `${value}`);
const fieldsets = () => [...byId("prompts").querySelectorAll("fieldset")];

function showPart(part) {
  for (const each of PARTS) byId(each).hidden = each !== part;
  drawProgress();
  scrollTo(0, 0);
}

function drawProgress() {
  const finished = ratings.filter((_, screen) => isFinished(screen)).length;
  byId("status").textContent = `${finished} of ${ratings.length} done`;
  byId("start").textContent = ratings.flat().some(isPresent) ? "Continue" : "Start";
  byId("next").disabled = !isFinished(current);
  [...byId("steps").children].forEach((step, screen) => {
    step.classList.toggle("finished", isFinished(screen));
    step.ariaCurrent = screen === current && !byId("screen").hidden ? "step" : null;
  });
}

function showScreen(screen) {
  current = screen;
  const { question, texts, prompts } = data.screens[screen];
  const picture = data.pictures[screen];
  byId("picture").hidden = !picture;
  fill(
    byId("picture"),
    picture && element("img", { src: picture.uri, alt: "The image in question" }),
    element("div.box", { hidden: "" }),
  );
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
  fieldsets()[Math.max(0, ratings[screen].indexOf(null))].focus({ preventScroll: true });
}

function promptFields({ text, scale, heading, box }, prompt) {
  const values = Array.from({ length: scale.highest - scale.lowest + 1 }, (_, step) => scale.lowest + step);
  const choices = values.map((value) =>
    element(
      "label",
      {},
      element("input", {
        type: "radio",
        name: `prompt-${prompt}`,
        value,
        checked: ratings[current][prompt] === value && "",
        onchange: () => rate(prompt, value),
      }),
      element("span", {}, signed(value, scale)),
    ),
  );
  return [
    heading ? element("h2", {}, heading) : null,
    element(
      "fieldset",
      { tabindex: -1, onfocusin: () => outline(box), onpointermove: () => outline(box) },
      element("legend", { dir: "auto" }, text || emptyText()),
      element("div.scale", {}, choices),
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
  const [frame, picture] = [byId("picture").querySelector(".box"), data.pictures[current]];
  frame.hidden = !(box && picture);
  if (frame.hidden) return;
  const [left, top, width, height] = box.map((value, axis) =>
    percent(value / (axis % 2 ? picture.height : picture.width)),
  );
  Object.assign(frame.style, { left, top, width, height });
}

function rate(prompt, value) {
  ratings[current][prompt] = value;
  remember();
  drawProgress();
}

function resume() {
  if (firstUnfinished() < 0) showPart("farewell");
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
  const prompt = focused < 0 ? ratings[current].indexOf(null) : focused;
  const input = all[prompt]?.querySelector(`[value="${isNegative ? -digit : digit}"]`);
  if (!input) return;
  input.click();
  (all[prompt + 1] ?? all[ratings[current].indexOf(null)] ?? byId("next")).focus();
}

document.addEventListener("keydown", (event) => {
  if (byId("screen").hidden || event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
  if (/^\d$/.test(event.key) && !event.repeat) type(Number(event.key));
  if (event.key === "Enter" && !event.target.closest("button")) {
    event.preventDefault();
    byId("next").click();
  }
  isNegative = event.key === "-";
});

byId("file").addEventListener("change", async ({ target }) => {
  const isOurs = adopt(await target.files[0].text());
  target.value = "";
  complain(isOurs ? "" : "That file was not saved from this page, so nothing was loaded.");
  if (!isOurs) return;
  remember();
  resume();
});

// The same page in another tab must not undo this one's ratings.
addEventListener("storage", ({ key, newValue }) => {
  if (key === STORAGE_KEY && adopt(newValue) && !byId("screen").hidden) showScreen(current);
  drawProgress();
});

fill(
  byId("steps"),
  ratings.map((_, screen) =>
    element("button", { title: `Screen ${screen + 1}`, tabindex: -1, onclick: () => showScreen(screen) }),
  ),
);
byId("help").addEventListener("click", () => showPart("welcome"));
byId("start").addEventListener("click", resume);
byId("load").addEventListener("click", () => byId("file").click());
byId("back").addEventListener("click", () => showScreen(current - 1));
byId("next").addEventListener("click", moveOn);
for (const button of document.querySelectorAll(".save")) button.addEventListener("click", save);

recall();
if (ratings.flat().some(isPresent)) resume();
else showPart("welcome");
