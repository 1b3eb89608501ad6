// JSON, indented, with its differences from a key or from another answer marked.
// Every value stays as it was written: JSON.parse would round long numbers and drop repeated keys.
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|[{}[\]]|[^\s{}[\],:"]+/g;
const JSON_LIMITS = { characters: 100_000, depth: 40, oneLine: 60 };

// A value is {text}, or {brackets, members}. A member has a value and a key, which in a list is its place.
function readValue(tokens, depth) {
  const text = tokens.pop();
  const brackets = { "{": "{}", "[": "[]" }[text[0]];
  if (!brackets) return { text };
  if (depth > JSON_LIMITS.depth) throw new RangeError("The JSON is nested too deeply to indent.");
  const members = [];
  while (tokens.at(-1) !== brackets[1]) {
    const name = brackets === "{}" && tokens.pop();
    const [key, label] = name ? [JSON.parse(name), `${name}: `] : [members.length, ""];
    members.push({ key, label, value: readValue(tokens, depth + 1) });
  }
  tokens.pop();
  return { brackets, members };
}

// Returns null for any text but a JSON object or list.
function readJson(source) {
  if (source.length > JSON_LIMITS.characters || !/^\s*[{[]/.test(source)) return null;
  try {
    JSON.parse(source);
    return readValue(source.match(JSON_TOKEN).reverse(), 0);
  } catch {
    return null;
  }
}

// An answer's JSON is all of it, or else its last code block or paragraph that is JSON.
const jsonSourceIn = (text) => [...text.split(/```\w*|\n\n/), text].findLast(readJson)?.trim();

const onOneLine = ({ text, brackets, members }) =>
  text ?? brackets[0] + members.map(({ label, value }) => label + onOneLine(value)).join(", ") + brackets[1];

// As in the checks, neither the order of keys nor a key that is null makes a difference.
function canonical({ text, brackets, members }) {
  if (text) return /^-?\d+$/.test(text) ? text : JSON.stringify(JSON.parse(text));
  const given = members.filter(({ value }) => value.text !== "null" || brackets === "[]");
  return (
    brackets[0] +
    given.map(({ key, value }) => `${JSON.stringify(key)}:${canonical(value)}`).sort() +
    brackets[1]
  );
}

// The remark is drawn by the styles, so that it is never selected or copied as part of the answer.
function jsonLine(depth, text, remark) {
  const line = text && `${"  ".repeat(depth)}${text}`;
  return make("span.line", { style: `--depth:${depth}`, "data-remark": remark || null }, line);
}

// `other` is the value in the same place of the JSON that is compared with, if it has one.
function remarkOn(value, other, field, comparison) {
  if (!comparison || comparison.rightFields?.[field] === true) return null;
  if (!other) return value.text !== "null" && `not in ${comparison.name}`;
  return (
    canonical(value) !== canonical(other) &&
    `${comparison.name} has ${onOneLine(other).slice(0, PREVIEW_LENGTH)}`
  );
}

function jsonLines({ label, value }, other, place, comparison) {
  const { depth, field, comma } = place;
  const isShort = value.brackets === "[]" && value.members.every((member) => member.value.text);
  if (!value.members?.length || (isShort && onOneLine(value).length <= JSON_LIMITS.oneLine)) {
    const remark = remarkOn(value, other, isShort ? `${field}[]` : field, comparison);
    return jsonLine(depth, label + onOneLine(value) + comma, remark);
  }
  // If the other JSON has another kind of value here, that is said once, and not on every line inside.
  const inner = other?.brackets === value.brackets ? comparison : null;
  const others = new Map(inner ? other.members.map((member) => [member.key, member]) : []);
  const lines = value.members.map((member, number) => {
    const name = member.label ? [field, member.key].filter(Boolean).join(".") : `${field}[]`;
    const within = { depth: depth + 1, field: name, comma: number < value.members.length - 1 ? "," : "" };
    return jsonLines(member, others.get(member.key)?.value, within, inner);
  });
  for (const { key } of value.members) others.delete(key);
  const missing = [...others.values()]
    .filter((member) => member.value.text !== "null")
    .map(
      (member) => `only in ${inner.name}: ${member.label}${onOneLine(member.value).slice(0, PREVIEW_LENGTH)}`,
    );
  return [
    jsonLine(depth, label + value.brackets[0], !inner && remarkOn(value, other, field, comparison)),
    lines,
    missing.map((remark) => jsonLine(depth + 1, "", remark)),
    jsonLine(depth, value.brackets[1] + comma),
  ];
}

// Draws JSON, or returns null for other text. A comparison has the other JSON's `source` and `name`, and `isKey`.
function indented(source, comparison) {
  const value = readJson(source);
  if (!value) return null;
  const other = comparison?.source && readJson(comparison.source);
  const lines = jsonLines(
    { label: "", value },
    other,
    { depth: 0, field: "", comma: "" },
    other && comparison,
  );
  return make(comparison?.isKey ? "pre.json.against-key" : "pre.json", { dir: "ltr" }, lines);
}

// Gives each call its `counterpart` among the others, and returns those that are left over. Order does not count,
// so equal calls are paired first, and the rest by their names.
function pairCalls(calls, others) {
  const whole = (call) => {
    const value = readJson(call.arguments.trim() || "{}");
    return `${call.name}(${value ? canonical(value) : call.arguments})`;
  };
  const unpaired = new Set(others);
  for (const keyOf of [whole, (call) => call.name]) {
    const waiting = new Map();
    for (const other of unpaired) waiting.set(keyOf(other), [...(waiting.get(keyOf(other)) ?? []), other]);
    for (const call of calls.filter(({ counterpart }) => !counterpart)) {
      call.counterpart = waiting.get(keyOf(call))?.shift();
      unpaired.delete(call.counterpart);
    }
  }
  return [...unpaired];
}
