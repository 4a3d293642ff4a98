// Draws note text. It goes in as text nodes only. Offsets count characters, not UTF-16 units.
const $ = (id) => document.getElementById(id);

/**
 * Joins lines that the hospital's system wrapped, so that they wrap at our width instead.
 * Lists, headings and short lines keep their breaks. Each character keeps its place.
 */
function unwrapped(text) {
  const lines = text.split(/(?<=\n|\r(?![\r\n]))/);
  const width = lines.reduce((most, line) => Math.max(most, line.trimEnd().length), 0);
  const startsItem = /^\s*(?:$|[-*•#]|\(?\w{1,2}[.)]\s|[A-Z][\w /&-]{0,40}:)/;
  const isTable = (line) => /\S(?: {3,}|\t)\S/.test(line);
  return lines.flatMap((line, n) => {
    const next = lines[n + 1] ?? "";
    const body = line.trimEnd();
    const wasFull = body.length >= 40 && body.length + next.split(/\s/, 1)[0].length >= Math.min(width, 80) - 12;
    const joins = wasFull && width <= 135 && !startsItem.test(next) && !isTable(line) && !isTable(next);
    const ending = [...line.slice(body.length)].map(() => "");
    if (ending.length && n < lines.length - 1) ending[0] = joins ? " " : "\n";
    return [...body, ...ending];
  });
}

function marked(characters, highlights, from = 0, to = characters.length) {
  const nodes = document.createDocumentFragment();
  const slice = (start, end) => characters.slice(start, end).join("");
  let at = from;
  for (const [start, end] of highlights) {
    if (end <= from || start >= to) continue;
    nodes.append(slice(at, Math.max(start, at)));
    const mark = document.createElement("mark");
    mark.textContent = slice(Math.max(start, at), (at = Math.min(end, to)));
    nodes.append(mark);
  }
  nodes.append(slice(at, to));
  return nodes;
}

export function drawPassage(passage) {
  const day = passage.study_day === null ? "" : `Day ${passage.study_day}`;
  const about = [`Patient ${passage.patient}`, passage.note_type, day, passage.note_date];
  $("about").textContent = about.filter(Boolean).join("  ·  ");
  $("passage").className = "clinical";
  $("passage").replaceChildren(marked(unwrapped(passage.text), passage.highlights));
  $("sheet").scrollTop = 0;
}

export function drawMessage(words) {
  $("about").textContent = "";
  $("passage").className = "clinical message";
  $("passage").textContent = words;
}

export function showNote({ text, highlights, passage: [start, end] }) {
  const characters = unwrapped(text);
  const here = Object.assign(document.createElement("span"), { className: "here" });
  here.append(marked(characters, highlights, start, end));
  $("note-text").replaceChildren(
    marked(characters, highlights, 0, start),
    here,
    marked(characters, highlights, end),
  );
  $("note").showModal();
  here.scrollIntoView({ block: "center" });
}

/** The words around the first highlight. */
export function excerpt({ text, highlights }) {
  const characters = unwrapped(text);
  const from = Math.max(0, (highlights[0]?.[0] ?? 0) - 60);
  const nodes = marked(characters, highlights, from, Math.min(characters.length, from + 170));
  if (from) nodes.prepend("…");
  if (from + 170 < characters.length) nodes.append("…");
  return nodes;
}

$("show-codebook").addEventListener("click", () => $("codebook").showModal());
