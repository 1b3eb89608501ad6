// The run, as data.py packed it. A question's texts are unpacked only when they are shown.
async function unpack(id) {
  const packed = atob(byId(id).content.textContent);
  const bytes = new Uint8Array(packed.length);
  // A search unpacks every answer, and this loop is several times as fast as Uint8Array.from.
  for (let place = 0; place < packed.length; place++) bytes[place] = packed.charCodeAt(place);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const run = await unpack("run-data");
const { contestants, graders, questions } = run;
const repeats = new Map(); // This lists each question with its repeats, by the first one's id.
for (const [number, question] of questions.entries()) {
  const id = question.copy_of ?? question.id;
  question.repeats = repeats.get(id) ?? [];
  repeats.set(id, question.repeats);
  question.repeats.push(question);
  question.number = number;
  question.turns = question.turns.map((place) => run.messages[place]);
}

const loaded = new Promise((done) =>
  document.readyState === "loading" ? addEventListener("DOMContentLoaded", done) : done(),
);
const textsOf = (question) => (question.texts ??= loaded.then(() => unpack(`texts-${question.number}`)));
const questionNamed = (id) => questions.find((question) => question.id === id);
// Returns a name's position, or the fallback if the address has a name that does not exist.
const position = (names, name, fallback) => (names.includes(name) ? names.indexOf(name) : fallback);

// A text is a list of strings and formulas, and each formula keeps its source.
const sourceText = (text) => text.map((part) => part.source ?? part).join("");
