// The blind spot-check: the user chooses between two answers, and is then compared with the panel.
const CHOICE_KEYS = { ArrowLeft: "left", 1: "left", t: "tie", T: "tie", ArrowRight: "right", 2: "right", Backspace: "undo" };

// A browser may refuse storage to a local file. The choices then last as long as the page is open.
function choicesOf(set) {
  try {
    set.choices ??= JSON.parse(localStorage.getItem(set.key));
  } catch {}
  return (set.choices ??= []);
}

function keepChoices(set, choices) {
  set.choices = choices;
  try {
    localStorage.setItem(set.key, JSON.stringify(choices));
  } catch {}
  showView(address());
}

// The chance that tossing a coin agrees at least this often: the tail of the binomial distribution.
function chanceOfLuck(agreed, tosses) {
  let [ways, total] = [1, 0];
  for (let heads = 0; heads <= tosses; ways *= (tosses - heads) / ++heads) if (heads >= agreed) total += ways;
  return total / 2 ** tosses;
}

function saveChoices(rows) {
  const quoted = (cell) => `"${String(cell).replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const lines = rows.map(({ question, left, right, choice, panel }) => [questions[question].id, contestants[left], contestants[right], choice, panel]);
  const text = [["question", "left", "right", "your_choice", "panel_choice"], ...lines].map((line) => `${line.map(quoted)}\r\n`).join("");
  const file = new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "spot-check.csv" }).click();
}

function agreement(rows) {
  const decided = rows.filter(({ choice, panel }) => choice !== "tie" && panel !== "tie");
  if (!decided.length) return make("h3.outcome", {}, "There is no pair in which both you and the panel took a side.");
  const agreed = decided.filter(({ choice, panel }) => choice === panel).length;
  const luck = chanceOfLuck(agreed, decided.length);
  const often = luck < 0.01 ? "less than 1%" : `${Math.round(100 * luck)}%`;
  const ties = rows.length - decided.length;
  return [
    make("h3.outcome", {}, `You agreed with the panel on ${agreed} of ${counted(decided.length, "pair")}.`),
    make(
      "p",
      {},
      `Tossing a coin would agree on ${decided.length / 2} on average, and do at least as well as you ${often} of the time. `,
      ties > 0 && `This leaves out ${counted(ties, "pair")} that you or the panel called a tie. `,
      luck > 0.05 && "So few pairs cannot prove the panel wrong, but read its reasons before you rely on it.",
    ),
  ];
}

function preferences(rows) {
  const tallies = contestants.map((name, number) => {
    const shown = rows.filter(({ left, right }) => left === number || right === number);
    const times = (who) => shown.filter((row) => row[row[who]] === number).length;
    return [name, times("choice"), times("panel"), shown.length];
  });
  const lines = tallies.filter((tally) => tally[3]).sort((a, b) => b[1] - a[1]);
  const headings = ["You chose it", "The panel chose it", "Pairs"].map((text) => make("th.num", { scope: "col" }, text));
  const body = lines.map(([name, ...counts]) => make("tr", {}, make("th", { scope: "row" }, name), counts.map((count) => make("td.num", {}, count))));
  const head = make("tr", {}, make("th", { scope: "col" }, "Contestant"), headings);
  return [make("h3", {}, "Whom you preferred"), make("table.preferred", {}, make("thead", {}, head), make("tbody", {}, body))];
}

function differences(rows) {
  const items = rows.filter(({ choice, panel }) => choice !== panel).map((row) => {
    const question = questions[row.question];
    const named = (side) => (side === "tie" ? "a tie" : contestants[row[side]]);
    const view = { view: "answers", q: question.id, left: named("left"), right: named("right") };
    const sides = `${named("left")} against ${named("right")}. You: ${named(row.choice)}. The panel: ${named(row.panel)}.`;
    return make("li", {}, linkTo(view, make("span.start", { dir: "auto" }, startOf(question))), make("small", {}, sides));
  });
  return items.length > 0 && [make("h3", {}, "Where you differed"), make("ul.differences", {}, items)];
}

// Graders' own copy where it is on record. Either author's name, if it is still there, is covered.
function blindText({ text, blinded }, { left, right }) {
  const names = [contestants[left], contestants[right]].filter((name) => name.length > 2).sort((a, b) => b.length - a.length);
  const escaped = names.map((name) => name.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  const pattern = new RegExp(`(?<!\\w)(?:${escaped.join("|") || "(?!)"})(?!\\w)`, "g");
  return (blinded || text).map((part) => (part.source ? part : part.replace(pattern, "[name]")));
}

async function spotCheckView(state) {
  const set = run.spot_checks.find(({ name }) => name === state.pairs);
  if (!set) return null;
  const choices = choicesOf(set);
  const rows = choices.map((choice, number) => ({ ...set.pairs[number], choice }));
  const action = (label, attributes) => make("button.action", { type: "button", ...attributes }, label);
  const undo = action("Undo", { "data-choice": "undo", disabled: !rows.length, click: () => keepChoices(set, choices.slice(0, -1)) });
  const pair = set.pairs[choices.length];
  if (!pair) {
    const again = action("Start again", { click: () => keepChoices(set, []) });
    const buttons = make("p.controls", {}, action("Save as CSV", { click: () => saveChoices(rows) }), again);
    return { title: "Your spot-check", controls: undo, body: make("div.result", {}, agreement(rows), buttons, preferences(rows), differences(rows)) };
  }
  const question = questions[pair.question];
  const texts = await textsOf(question);
  const pane = (side, label) => make("article.pane", {}, make("header", {}, make("b", {}, label)), make("div.answer", {}, prose(blindText(texts[pair[side]], pair))));
  const button = (choice, label, key) => action([label, " ", make("kbd", {}, key)], { id: `choose-${choice}`, "data-choice": choice, click: () => keepChoices(set, [...choices, choice]) });
  return {
    title: `Which answer is better? Pair ${choices.length + 1} of ${set.pairs.length}`,
    controls: undo,
    body: [questionCard({ ...question, writer: null }), make("div.panes", {}, pane("left", "Left"), pane("right", "Right"))],
    footer: [button("left", "Left", "←"), button("tie", "Tie", "T"), button("right", "Right", "→")],
  };
}

document.addEventListener("keydown", (event) => {
  if (address().view !== "check" || event.repeat || event.altKey || event.ctrlKey || event.metaKey) return;
  const button = byId("reader").querySelector(`[data-choice="${CHOICE_KEYS[event.key]}"]`);
  if (button) event.preventDefault();
  button?.click();
});
