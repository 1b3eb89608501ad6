// The run, as data.py packed it. A question's texts are unpacked only when they are shown.
async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).content.textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const run = await unpack("run-data");
const { contestants, graders, questions } = run;
for (const [number, question] of questions.entries()) {
  question.number = number;
  question.turns = question.turns.map((place) => run.messages[place]);
}

const loaded = new Promise((done) =>
  document.readyState === "loading" ? addEventListener("DOMContentLoaded", done) : done(),
);
const textsOf = (question) => (question.texts ??= loaded.then(() => unpack(`texts-${question.number}`)));
const questionNamed = (id) => questions.find((question) => question.id === id);
// The position of a name, or of a fallback where the address names none that exists.
const position = (names, name, fallback) => (names.includes(name) ? names.indexOf(name) : fallback);

// A text is a list of strings and formulas, and each formula keeps its source.
const typed = (text) => text.map((part) => part.source ?? part).join("");
