// Draws note text. It goes in as text nodes only. Offsets count characters, not UTF-16 units.
import "./codebook.js";
import { unwrapped } from "./unwrapping.js";

const $ = (id) => document.getElementById(id);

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
