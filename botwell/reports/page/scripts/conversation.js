// A conversation: its turns, tool calls, results and files. Each turn is formatted apart, so a fence that one
// leaves open cannot swallow the next.
const MOST_UNFOLDED = { characters: 400, lines: 6, turns: 3 };
const GLIMPSE = 200; // characters of a folded text, of which its line shows as many as fit

// What it holds is drawn only once it is opened.
function folded(title, glimpse, draw) {
  const line = make("summary", {}, make("b", {}, title), " ", make("bdi", {}, glimpse.slice(0, GLIMPSE)));
  const toggle = () => fold.childElementCount > 1 || fold.append(make("div", {}, draw()));
  const fold = make("details.fold", { toggle }, line);
  return fold;
}

const isLong = (text) =>
  text.length > MOST_UNFOLDED.characters || text.split("\n").length > MOST_UNFOLDED.lines;
const dayOf = (number) => (number ? `Session ${number + 1}, on a later day` : "Session 1");

function attachment({ name, digest, width, height, pages }) {
  const src = byId(`image-${digest}`)?.content.textContent;
  const kind = isShown(pages) ? `PDF, ${counted(pages, "page")}` : `Image, ${width} × ${height}`;
  const caption = [name, kind, !(src || isShown(pages)) && "no longer in the run's folder"];
  return make(
    "figure.file",
    {},
    src &&
      make("img", { src, alt: name || "An image", click: ({ target }) => target.classList.toggle("whole") }),
    make("figcaption", {}, caption.filter(Boolean).join(" · ")),
  );
}

function entry(kind, title, source, draw, folds = isLong(source)) {
  const content = folds ? folded(title, source, draw) : [make("b.speaker", {}, title), draw()];
  return make("div.turn", { "data-kind": kind }, content);
}

// Arguments and results stay as they were written: parsing them would round numbers and drop repeated keys.
function turnEntries(turn, toolNames, isExact) {
  const { role, text, calls = [], files = [] } = turn;
  const source = isExact ? (turn.exact ?? typed(text)) : typed(text);
  const words = () => [
    source && make("div.prose", {}, isExact || role === "tool" ? asTyped(source) : formatted(text)),
    !source && !files.length && make("small", {}, "Empty"),
    files.map(attachment),
  ];
  const titles = new Map([
    ["tool", `Result of ${toolNames.get(turn.answers) ?? "the tool"}`],
    ["notebook", "Its notebook, which graders did not see"],
  ]);
  const title = titles.get(role) ?? role.charAt(0).toUpperCase() + role.slice(1);
  const isSpoken = role === "user" || role === "assistant" || files.length > 0;
  for (const { id, name } of calls) toolNames.set(id, name);
  return [
    (source.trim() || !calls.length) && entry(role, title, source, words, !isSpoken && isLong(source)),
    calls.map(({ name, arguments: given }) =>
      entry("call", `Assistant calls ${name}`, given, () => make("div.prose", {}, asTyped(given))),
    ),
  ];
}

function sessionTurns(turns, { isExact = false, isGraded = false, foldsHistory = false }) {
  const toolNames = new Map();
  const entries = turns
    .filter(({ role }) => !(isGraded && role === "notebook"))
    .map((turn) => turnEntries(turn, toolNames, isExact));
  // Of a long history, the system prompt stays in sight, and so does all from what the user last replied to.
  const start = turns.findIndex(({ role }) => role !== "system");
  const end = turns.findLastIndex(({ role }) => role === "user") - 1;
  if (!foldsHistory || end - start <= MOST_UNFOLDED.turns) return entries;
  const title = counted(end - start, "earlier message");
  const earlier = folded(title, typed(turns[start].text), () => entries.slice(start, end));
  return [entries.slice(0, start), earlier, entries.slice(end)];
}

const sessionBlocks = (sessions, options) =>
  sessions.map((turns, number) =>
    make(
      "div.session",
      {},
      sessions.length > 1 && make("h4.day", {}, dayOf(number)),
      sessionTurns(turns, options),
    ),
  );

// `graded` is the same conversation in the words that graders saw.
function conversation(sessions, { graded, foldsHistory }) {
  return switchable(make("div.conversation"), {
    Formatted: () => sessionBlocks(sessions, { foldsHistory }),
    "Exact text": () => sessionBlocks(sessions, { isExact: true }),
    ...(graded && { "As graders saw it": () => sessionBlocks(graded, { isExact: true, isGraded: true }) }),
  });
}
