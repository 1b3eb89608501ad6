// The end of a spot-check. A row is a pair with the user's choice and the panel's.

// Returns the chance that tossing a coin agrees at least this often: the tail of the binomial distribution.
function chanceOfLuck(agreed, tosses) {
  let [ways, total] = [1, 0];
  for (let heads = 0; heads <= tosses; heads++) {
    if (heads >= agreed) total += ways;
    ways *= (tosses - heads) / (heads + 1);
  }
  return total / 2 ** tosses;
}

function agreement(rows) {
  const decided = rows.filter(({ choice, panel }) => choice !== "tie" && panel !== "tie");
  if (!decided.length)
    return make("h3.outcome", {}, "There is no pair in which both you and the panel took a side.");
  const agreed = decided.filter(({ choice, panel }) => choice === panel).length;
  const luck = chanceOfLuck(agreed, decided.length);
  const often = luck < 0.01 ? "less than 1%" : `${Math.round(100 * luck)}%`;
  const disagrees = chanceOfLuck(decided.length - agreed, decided.length) <= 0.05;
  const ties = rows.length - decided.length;
  return [
    make("h3.outcome", {}, `You agreed with the panel on ${agreed} of ${counted(decided.length, "pair")}.`),
    make(
      "p",
      {},
      disagrees && make("b", {}, "You disagree with the panel, so its ranking is not yours. "),
      `Tossing a coin would agree on ${decided.length / 2} on average`,
      disagrees ? ". " : `, and do at least as well as you ${often} of the time. `,
      ties > 0 && `This leaves out ${counted(ties, "pair")} that you or the panel called a tie. `,
      disagrees && "Rank the contestants by your own choices with the command below.",
      luck > 0.05 &&
        !disagrees &&
        "These pairs are often close calls, so this does not prove the panel wrong.",
    ),
  ];
}

function preferences(rows) {
  const tallies = contestants.map((name, number) => {
    const shown = rows.filter(({ left, right }) => left === number || right === number);
    const winner = (row, chooser) => ({ left: row.left, right: row.right })[row[chooser]];
    const times = (chooser) => shown.filter((row) => winner(row, chooser) === number).length;
    return [name, times("choice"), times("panel"), shown.length];
  });
  const lines = tallies.filter((tally) => tally[3]).sort((a, b) => b[1] - a[1]);
  const headings = ["You chose it", "The panel chose it", "Pairs"].map((text) =>
    make("th.num", { scope: "col" }, text),
  );
  const body = lines.map(([name, ...counts]) =>
    make(
      "tr",
      {},
      make("th", { scope: "row" }, name),
      counts.map((count) => make("td.num", {}, count)),
    ),
  );
  const head = make("tr", {}, make("th", { scope: "col" }, "Contestant"), headings);
  return [
    make("h3", {}, "Whom you preferred"),
    make("table.preferred", {}, make("thead", {}, head), make("tbody", {}, body)),
  ];
}

// Lists the pairs on which the user and the panel differ. The list names authors, so it is folded until the end.
function differences(rows, isOver) {
  const items = rows
    .filter(({ choice, panel }) => choice !== panel)
    .map((row) => {
      const question = questions[row.question];
      const named = (side) => (side === "tie" ? "a tie" : contestants[row[side]]);
      const view = { view: "answers", q: question.id, left: named("left"), right: named("right") };
      const sides = `${named("left")} against ${named("right")}. You: ${named(row.choice)}. The panel: ${named(row.panel)}.`;
      return make("li", {}, linkTo(view, startOf(question)), make("small", {}, sides));
    });
  const list = make("ul.differences", {}, items);
  if (!items.length) return null;
  if (isOver) return [make("h3", {}, "Where you differed"), list];
  return folded("Where you differed", "This names the authors of answers that may come again.", () => list);
}
