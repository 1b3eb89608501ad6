// The blind spot-check: the user chooses between two answers, and is then compared with the panel.
const CHOICE_KEYS = {
  ArrowLeft: "left",
  1: "left",
  t: "tie",
  T: "tie",
  ArrowRight: "right",
  2: "right",
  Backspace: "undo",
};

// A browser may refuse storage to a local file. The choices then last as long as the page is open.
function choicesOf(set) {
  try {
    set.choices ??= JSON.parse(localStorage.getItem(set.key));
  } catch {}
  return set.choices ?? [];
}

function keepChoices(set, choices) {
  set.choices = choices;
  try {
    localStorage.setItem(set.key, JSON.stringify(choices));
  } catch {}
  showView(address());
}

async function spotCheckView(state) {
  const set = run.spot_checks.find(({ name }) => name === state.pairs);
  if (!set) return null;
  const choices = choicesOf(set);
  const rows = choices.map((choice, number) => ({ ...set.pairs[number], choice }));
  const action = (label, attributes) => make("button.action", { type: "button", ...attributes }, label);
  const undo = action("Undo", {
    "data-choice": "undo",
    disabled: !rows.length,
    click: () => keepChoices(set, choices.slice(0, -1)),
  });
  const pair = set.pairs[choices.length];
  if (!pair) {
    const again = action("Start again", { click: () => keepChoices(set, []) });
    const buttons = make("p.controls", {}, action("Save as CSV", { click: () => saveChoices(rows) }), again);
    return {
      title: "Your spot-check",
      controls: undo,
      body: make("div.result", {}, agreement(rows), buttons, preferences(rows), differences(rows)),
    };
  }
  const question = questions[pair.question];
  const texts = await textsOf(question);
  const pane = (side, label) => {
    const { text, blinded } = texts[pair[side]];
    const answer = make("div.answer", {}, prose(blinded || text));
    return make("article.pane", {}, make("header", {}, make("b", {}, label)), answer);
  };
  const isUnrecorded = [pair.left, pair.right].some((side) => texts[side].blinded === null);
  const button = (choice, label, key) =>
    action([label, " ", make("kbd", {}, key)], {
      id: `choose-${choice}`,
      "data-choice": choice,
      click: () => keepChoices(set, [...choices, choice]),
    });
  return {
    title: `Which answer is better? Pair ${choices.length + 1} of ${set.pairs.length}`,
    controls: undo,
    body: [
      questionCard({ ...question, writer: null, notes: null }),
      isUnrecorded &&
        make(
          "p.note",
          {},
          "This run does not record what graders saw. These are the answers as written, which may name their authors.",
        ),
      make("div.panes", {}, pane("left", "Left"), pane("right", "Right")),
    ],
    footer: [button("left", "Left", "←"), button("tie", "Tie", "T"), button("right", "Right", "→")],
  };
}

document.addEventListener("keydown", (event) => {
  if (address().view !== "check" || event.repeat || event.altKey || event.ctrlKey || event.metaKey) return;
  const button = byId("reader").querySelector(`[data-choice="${CHOICE_KEYS[event.key]}"]`);
  if (button) event.preventDefault();
  button?.click();
});
