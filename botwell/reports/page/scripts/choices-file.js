// The user's choices as a file, and the command that adds them to the run.
const CHOICE_COLUMNS = ["question", "left", "right", "your_choice", "left_hash", "right_hash"];

// An apostrophe keeps a spreadsheet from running a cell as a formula, and botwell takes it off again.
const csvCell = (text) => `"${text.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;

function choicesFile(rows) {
  const lines = rows.map(({ question, left, right, choice, hashes }) => [
    questions[question].id,
    contestants[left],
    contestants[right],
    choice,
    ...hashes,
  ]);
  const text = [CHOICE_COLUMNS, ...lines].map((line) => `${line.map(csvCell)}\r\n`).join("");
  // The name depends on the content, since a browser renames a second file of one name and the command would miss it.
  const checksum = [...text].reduce((sum, character) => (sum * 31 + character.codePointAt(0)) % 99991, 0);
  return { name: `ratings-${rows.length}-${checksum}.csv`, text };
}

function saveChoices(rows) {
  const { name, text } = choicesFile(rows);
  const file = new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: name }).click();
}

// Returns this page's folder, quoted for a shell. The path is not stored in the page, which may be sent to others.
function ownFolder() {
  if (location.protocol !== "file:" || location.host || !location.pathname.endsWith("/report.html"))
    return null;
  const path = unescaped(location.pathname).replace(/\/[^/]*$/, "");
  if (/^\/[a-z]:/i.test(path)) return `"${path.slice(1)}"`;
  return /^[\w/.+-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}

function unescaped(path) {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

function rateCommand(rows) {
  const folder = ownFolder();
  const caution = folder
    ? "If this page was moved, give the run's own folder after --directory."
    : "Put the run's folder in place of DIR.";
  return [
    make("h3", {}, "Rank the contestants by your standard"),
    make("p", {}, "Once the file is saved, run this in its folder, such as Downloads. It costs nothing."),
    make("pre.command", {}, `botwell rate ${choicesFile(rows).name} --directory ${folder ?? "DIR"}`),
    make("p.note", {}, caution),
  ];
}
