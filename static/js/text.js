// Draws note text. It goes in as text nodes only. Offsets count characters, not UTF-16 units.
const $ = (id) => document.getElementById(id);

/**
 * Joins lines that the hospital's system wrapped, so that they wrap at our width instead.
 * Lists, headings and short lines keep their breaks. Each character keeps its place.
 */
function unwrapped(text) {
  const lines = text.split(/(?<=\n|\r(?![\r\n]))/);
  const width = lines.reduce((most, line) => Math.max(most, line.trimEnd().length), 0);
  const startsItem = /^\s*(?:$|[-*•]|#\d*[.:)]?\s|\(?[a-z][.)]\s|[A-Z][\w /&-]{0,40}:)/;
  const isTable = (line) => /\S(?: {3,}|\t)\S/.test(line);
  const numberOf = (line) => Number(/^\s*\(?(\d{1,2})[.)]\s/.exec(line)?.[1] ?? NaN);
  const numbers = new Set(lines.map(numberOf).filter(Boolean));
  // "12. For now" may only be the end of a sentence. A list's numbers have neighbours.
  const isNumbered = (line) => [-1, 1].some((step) => numbers.has(numberOf(line) + step));
  return lines.flatMap((line, n) => {
    const next = lines[n + 1] ?? "";
    const body = line.trimEnd();
    const reach = body.length + next.split(/\s/, 1)[0].length;
    const wasFull = body.length >= 40 && reach >= Math.min(width, 80) - 12;
    // A passage cut from a long paragraph starts part-way along a line.
    const startsLate = n === 0 && width >= 60 && /[a-z][^.:?!]*[^.:?!]$/.test(body.slice(-200));
    const keepsBreak = startsItem.test(next) || isNumbered(next) || isTable(line) || isTable(next);
    const joins = (wasFull || startsLate) && width <= 135 && !keepsBreak;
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
  const sheet = $("sheet");
  $("passage").classList.toggle("long", sheet.scrollHeight > sheet.clientHeight);
  // The reason for the flag must never be out of sight.
  sheet.scrollTop = 0;
  const mark = sheet.querySelector("mark")?.getBoundingClientRect();
  const below = mark ? mark.bottom + 60 - sheet.getBoundingClientRect().bottom : 0;
  sheet.scrollTop = Math.max(0, below);
  showIfMore();
}

function showIfMore() {
  const sheet = $("sheet");
  sheet.classList.toggle("more", sheet.scrollHeight - sheet.scrollTop - sheet.clientHeight > 30);
}

export function drawMessage(words) {
  $("about").textContent = "";
  $("passage").className = "clinical message";
  $("passage").textContent = words;
  showIfMore();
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

$("sheet").addEventListener("scroll", showIfMore);
$("show-codebook").addEventListener("click", () => $("codebook").showModal());
