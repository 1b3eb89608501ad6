// The blind spot-check: the user chooses between two answers, and is then compared with the panel.
const FIRST_RESULT = 20; // A result is first shown after this many choices.
// The arrows and the space bar are left free for scrolling.
const CHOICE_KEYS = { 1: "left", t: "tie", T: "tie", 2: "right", Backspace: "undo" };
const spotCheck = run.spot_check;

// Another tab may have added to the choices, so they are read afresh. A browser may refuse storage to a local file,
// and they then last as long as the page is open.
function choicesSoFar() {
  try {
    if (!spotCheck.isUnsaved) spotCheck.choices = JSON.parse(localStorage.getItem(spotCheck.key));
  } catch {}
  return spotCheck.choices ?? [];
}

function keepChoices(choices, step = "") {
  spotCheck.choices = choices;
  try {
    localStorage.setItem(spotCheck.key, JSON.stringify(choices));
  } catch {
    spotCheck.isUnsaved = true;
  }
  if (step === (address().step ?? "")) showView(address());
  else go({ step });
}

function panelChoice({ question, left, right }) {
  const [one, other] = [left, right].map((side) => questions[question].answers[side].grade);
  if (!one || !other || one.points === other.points) return "tie";
  return one.points > other.points ? "left" : "right";
}

const rowsOf = (choices) =>
  choices.map((choice, n) => ({ ...spotCheck.pairs[n], choice, panel: panelChoice(spotCheck.pairs[n]) }));
const action = (label, attributes) => make("button.action", { type: "button", ...attributes }, label);

// Records a vote for the pair that was shown, and keeps any votes that another tab has cast since.
function vote(pair, choice) {
  const choices = [...choicesSoFar()];
  if (pair <= choices.length) choices[pair] = choice;
  if (choices.length === spotCheck.pairs.length) saveChoices(rowsOf(choices));
  keepChoices(choices, choices.length === FIRST_RESULT ? "result" : "");
}

function resultView(choices) {
  const rows = rowsOf(choices);
  const remaining = spotCheck.pairs.length - rows.length;
  const startAgain = () =>
    confirm(`Discard your ${counted(rows.length, "choice")} and start again?`) && keepChoices([]);
  const buttons = [
    remaining > 0 && action(`Go on: ${counted(remaining, "more pair")}`, { click: () => go({ step: "" }) }),
    action(remaining ? "Save as CSV" : "Save as CSV again", { click: () => saveChoices(rows) }),
    action("Start again", { click: startAgain }),
  ];
  const parts = [agreement(rows), make("p.controls", {}, buttons), rateCommand(rows), preferences(rows)];
  return {
    title: remaining ? `Your first ${rows.length} choices` : "Your spot-check",
    body: make("div.result", {}, parts, differences(rows, !remaining)),
  };
}

// Returns no more of an answer than graders saw.
function asGraded({ text, sessions, blinded, stopped_after }) {
  return sessions
    ? { sessions: withoutNotebooks(blinded || sessions), stopped_after }
    : { text: blinded || text };
}

// A pane has a row for each session, so that both sides begin each day level.
function blindRows(question, texts, other) {
  if (!texts.sessions) {
    const comparison = comparisonsOf(question, texts, other).ofJson;
    return [
      make(
        "div.answer",
        {},
        prose(texts.text, { comparison, isCode: Boolean(pythonTestsIn(question.checks)) }),
      ),
    ];
  }
  const { sessions, options } = answerTurns(question, texts, other);
  return sessionBlocks(sessions, options).map((block) => make("div.answer", {}, block));
}

async function pairView(choices) {
  const pair = spotCheck.pairs[choices.length];
  const question = questions[pair.question];
  const texts = await textsOf(question);
  const sides = [texts[pair.left], texts[pair.right]];
  const [left, right] = sides.map(asGraded);
  const rows = [blindRows(question, left, right), blindRows(question, right, left)];
  const headers = [
    [make("b", {}, "Left"), make("small.swipe", {}, "Swipe for the other")],
    make("b", {}, "Right"),
  ];
  const panes = sides.map((side, n) =>
    make("article.pane", {}, make("header", {}, headers[n]), rows[n], contextsCard(side)),
  );
  const unrecorded =
    "This run does not record what graders saw. These are the answers as written, which may name their authors.";
  const button = (choice, label, key) =>
    action([label, " ", make("kbd", {}, key)], {
      id: `choose-${choice}`,
      "data-choice": choice,
      click: () => vote(choices.length, choice),
    });
  return {
    title: `Which answer is better? Pair ${choices.length + 1} of ${spotCheck.pairs.length}`,
    controls: choices.length >= FIRST_RESULT && action("Result", { click: () => go({ step: "result" }) }),
    body: make(
      "div.pair",
      { style: `--rows:${2 + Math.max(rows[0].length, rows[1].length)}` },
      questionCard({ ...question, writer: null, notes: null }),
      sides.some(({ blinded }) => blinded === null) && make("p.note", {}, unrecorded),
      make("div.panes", {}, panes),
    ),
    footer: [button("left", "Left", "1"), button("tie", "Tie", "T"), button("right", "Right", "2")],
  };
}

async function spotCheckView({ step }) {
  if (!spotCheck.pairs.length) return null;
  const choices = choicesSoFar();
  const isOver = choices.length === spotCheck.pairs.length;
  const showsResult = isOver || (step === "result" && choices.length >= FIRST_RESULT);
  const view = showsResult ? resultView(choices) : await pairView(choices);
  const undo = action("Undo", {
    "data-choice": "undo",
    disabled: !choices.length,
    click: () => keepChoices(choicesSoFar().slice(0, -1)),
  });
  return { ...view, controls: [view.controls, undo] };
}

document.addEventListener("keydown", (event) => {
  if (address().view !== "check" || event.repeat || event.altKey || event.ctrlKey || event.metaKey) return;
  const button = byId("reader").querySelector(`[data-choice="${CHOICE_KEYS[event.key]}"]`);
  if (button) event.preventDefault();
  button?.click();
});

addEventListener(
  "storage",
  ({ key }) => key === spotCheck.key && address().view === "check" && showView(address()),
);

// The second click of a double click would land on the next pair, which the user has not read.
function ignoreSecondClick(event) {
  if (address().view !== "check" || event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

for (const type of ["mousedown", "click"]) byId("reader").addEventListener(type, ignoreSecondClick, true);
