// A conversation: its turns, tool calls, results and files. Each turn is formatted apart, so a fence that one
// leaves open cannot swallow the next.
const MOST_UNFOLDED = { characters: 240, lines: 6, turns: 3 };
const UNNUMBERED = ["system", "notebook"];

// A fold's content is drawn only once it is opened. It starts open if its text has what the user is searching for.
function folded(title, text, draw, { opensOnFind = true } = {}) {
  const line = make("summary", {}, make("b", {}, title), " ", make("bdi", {}, text.slice(0, PREVIEW_LENGTH)));
  const toggle = () => fold.childElementCount > 1 || fold.append(make("div", {}, draw()));
  const fold = make("details.fold", { toggle }, line);
  if (opensOnFind && searchPattern()?.test(text)) {
    fold.open = true;
    toggle();
  }
  return fold;
}

const isLong = (text) =>
  text.length > MOST_UNFOLDED.characters || text.split("\n").length > MOST_UNFOLDED.lines;
const sessionTitle = (number) => (number ? `Session ${number + 1}, on a later day` : "Session 1");
const numberedTurns = (turns) => turns.filter(({ role }) => !UNNUMBERED.includes(role)).length;
const callsIn = (sessions = []) => sessions.flat().flatMap((turn) => turn.calls ?? []);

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

// Returns copies of the turns, numbered, with each result tied to its call. A call has failed if it breaks its
// tool's schema, or if its result begins with "Error:".
function annotated(sessions, turnsBefore = 0) {
  const callsById = new Map();
  let count = turnsBefore;
  function annotate(turn) {
    const number = UNNUMBERED.includes(turn.role) ? null : ++count;
    const calls = (turn.calls ?? []).map((call, place) => {
      const fault = turn.faults?.[place];
      return { ...call, number, fault, hasFailed: Boolean(fault) };
    });
    for (const call of calls) callsById.set(call.id, call);
    const hasFailed = turn.role === "tool" && sourceText(turn.text).startsWith("Error:");
    const call = callsById.get(turn.answers);
    if (call && hasFailed) call.hasFailed = true;
    return { ...turn, number, calls, hasFailed, toolName: call?.name };
  }
  return sessions.map((turns) => turns.map(annotate));
}

function entry(kind, { number, hasFailed }, content) {
  return make(
    hasFailed ? "div.turn.failed" : "div.turn",
    { "data-kind": kind, "data-turn": number },
    content,
  );
}

const speaker = (...title) => make("b.speaker", {}, title);
const failedTag = (hasFailed) => hasFailed && make("span.failed-tag", {}, "failed");
const dataBlock = (source, isExact, comparison) =>
  make("div.prose", {}, (!isExact && indented(source, comparison)) || verbatim(source));

function callEntry(call, { isExact, comparison, isHistory }) {
  const title = ["Assistant calls ", make("code", {}, call.name), failedTag(call.hasFailed)];
  const against = call.counterpart && { ...comparison, source: call.counterpart.arguments };
  const given = () => dataBlock(call.arguments, isExact, against);
  if (isHistory && isLong(call.arguments)) return entry("call", call, folded(title, call.arguments, given));
  const isAlone = comparison?.calls && !call.counterpart && !isExact;
  return entry("call", call, [
    speaker(title),
    isAlone && remark(`no matching call in ${comparison.name}`, comparison),
    given(),
    call.fault && make("p.cause", {}, `${capitalised(call.fault)}.`),
  ]);
}

const remark = (text, { isKey }) => make(isKey ? "p.remark.against-key" : "p.remark", {}, text);

function titleOf({ role, toolName, hasFailed, lost }) {
  if (role === "tool")
    return ["Result of ", toolName ? make("code", {}, toolName) : "the tool", failedTag(hasFailed)];
  if (role !== "notebook") return capitalised(role);
  return ["Its notebook, which graders did not see", lost && make("span.failed-tag", {}, "cut")];
}

function lostPart({ text, lost }) {
  const kept = counted([...sourceText(text)].length, "character");
  return [
    make("p.cause", {}, `The notebook was cut here, at ${kept}. The model did not get the rest back:`),
    make("div.prose.lost", {}, verbatim(lost)),
  ];
}

function turnEntries(turn, options) {
  const { role, text, calls, files = [] } = turn;
  const source = options.isExact ? (turn.exact ?? sourceText(text)) : sourceText(text);
  const isData = options.isExact || role === "tool";
  const words = () => [
    source &&
      (isData ? dataBlock(source, options.isExact) : make("div.prose", {}, formatted(text, turn.comparison))),
    !source && !files.length && make("small", {}, "Empty"),
    files.map(attachment),
    turn.lost && lostPart(turn),
  ];
  const isSpoken = role === "user" || role === "assistant" || files.length > 0;
  const folds = !isSpoken && isLong(source);
  return [
    (source.trim() || !calls.length) &&
      entry(
        role,
        turn,
        folds
          ? folded(titleOf(turn), source, words, { opensOnFind: role !== "system" })
          : [speaker(titleOf(turn)), words()],
      ),
    calls.map((call) => callEntry(call, options)),
  ];
}

// Folds the middle of a long history. The system prompt stays in sight, as do the turns from the last exchange on.
function sessionTurns(turns, options) {
  const entries = (some) => some.map((turn) => turnEntries(turn, options));
  const start = turns.findIndex(({ role }) => role !== "system");
  const end = turns.findLastIndex(({ role }) => role === "user") - 1;
  if (!options.isHistory || options.isExact || end - start <= MOST_UNFOLDED.turns) return entries(turns);
  const earlier = turns.slice(start, end);
  const failures = earlier.filter(({ hasFailed }) => hasFailed).length;
  const title = [
    `Turns 1 to ${earlier.at(-1).number}`,
    failures > 0 && make("span.failed-tag", {}, counted(failures, "failed call")),
  ];
  const fold = folded(title, earlier.map(turnText).join("\n"), () => entries(earlier));
  return [entries(turns.slice(0, start)), fold, entries(turns.slice(end))];
}

// `sessions` are annotated, and `ending` follows the last turn.
const sessionBlocks = (sessions, options) =>
  sessions.map((turns, number) =>
    make(
      "div.session",
      {},
      sessions.length > 1 && make("h4.day", {}, sessionTitle(number)),
      sessionTurns(turns, options),
      number === sessions.length - 1 && options.ending?.(),
    ),
  );

const withoutNotebooks = (sessions) =>
  sessions.map((turns) => turns.filter(({ role }) => role !== "notebook"));

const transcriptOf = (sessions) =>
  sessions
    .flat()
    .map((turn) => `${capitalised(turn.role)}: ${turnText(turn)}${turn.lost ?? ""}`)
    .join("\n\n");

// `graded` is the same conversation in the words that graders saw. The other options are those of `switchable`.
function conversation(sessions, { graded, ...options }) {
  const exactly = (some) => () => sessionBlocks(some, { ...options, isExact: true });
  const forms = {
    Formatted: () => sessionBlocks(sessions, options),
    "Exact text": exactly(sessions),
    ...(graded && { "As graders saw it": exactly(withoutNotebooks(graded)) }),
  };
  const turns = sessions.flat();
  const source = turns.length === 1 ? turnText(turns[0]) : transcriptOf(sessions);
  return switchable(make("div.conversation"), forms, { ...options, source });
}
