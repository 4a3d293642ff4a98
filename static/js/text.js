// Draws note text. It goes in as text nodes only.
import "./codebook.js";
import { marked } from "./marking.js";
import { linkCopies, nameOf, nextNews } from "./news.js";
import { unwrapped } from "./unwrapping.js";

const $ = (id) => document.getElementById(id);

export function drawPassage(passage) {
  const day = passage.study_day === null ? "" : `Day ${passage.study_day}`;
  const about = [`Patient ${passage.patient}`, passage.note_type, day, passage.note_date];
  $("about").textContent = about.filter(Boolean).join("  ·  ");
  $("older").hidden = !passage.predates;
  const { focus, familiar, changed, highlights } = passage;
  const layers = { focus, copied: familiar, changed, term: highlights };
  $("legend").hidden = passage.predates || !familiar?.length;
  $("passage").className = "clinical";
  $("passage").replaceChildren(marked(unwrapped(passage.text), layers));
  const sheet = $("sheet");
  $("passage").classList.toggle("long", sheet.scrollHeight > sheet.clientHeight);
  // The reason for the flag must never be out of sight.
  sheet.scrollTop = 0;
  const mark = sheet.querySelector("mark, .focus")?.getBoundingClientRect();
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
  $("older").hidden = $("legend").hidden = true;
  $("passage").className = "clinical message";
  $("passage").textContent = words;
  showIfMore();
}

/** `open` gives, for another note's token, what opens it. */
export function showNote(note, open = () => null) {
  const { text, passage: [start, end] = [0, 0], timeline = [] } = note;
  const characters = unwrapped(text);
  const layers = { copied: note.copied, new: note.new, term: note.highlights };
  const here = Object.assign(document.createElement("span"), { className: "here" });
  here.append(marked(characters, layers, start, end));
  $("note-text").replaceChildren(marked(characters, layers, 0, start), here, marked(characters, layers, end));
  linkCopies($("note-text"), timeline, open);
  $("timeline").replaceChildren(...timeline.map((each) => bar(each, each.note === note.note, open(each.note))));
  const shown = timeline.find((each) => each.note === note.note);
  $("note-name").textContent = end ? "Surrounding note" : `Another note: ${nameOf(shown)}`;
  // An answer is to the passage, so its keys work only while the passage is in view.
  $("note").dataset.elsewhere = end ? "" : "yes";
  if (!$("note").open) $("note").showModal();
  $("note-text").focus();
  here.scrollIntoView({ block: "center" });
}

function bar(note, isShown, open) {
  const button = Object.assign(document.createElement("button"), { type: "button", disabled: !open });
  button.ariaLabel = button.title = `${nameOf(note)}: ${Math.round(100 * note.new_share)}% new`;
  button.ariaCurrent = isShown ? "true" : null;
  button.classList.toggle("news", note.has_news);
  button.style.setProperty("--share", note.new_share);
  button.addEventListener("click", open);
  return button;
}

/** The words around the first highlight. */
export function excerpt({ text, highlights }) {
  const characters = unwrapped(text);
  const from = Math.max(0, (highlights[0]?.[0] ?? 0) - 60);
  const nodes = marked(characters, { term: highlights }, from, Math.min(characters.length, from + 170));
  if (from) nodes.prepend("…");
  if (from + 170 < characters.length) nodes.append("…");
  return nodes;
}

$("sheet").addEventListener("scroll", showIfMore);
$("next-news").addEventListener("click", () => nextNews($("note-text")));
