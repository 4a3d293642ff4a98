// The whole-chart reader: move through a note's passages, mark some, and sign the note off.
import { Clock } from "./clock.js";
import "./codebook.js";
import "./keys.js";
import { marked } from "./marking.js";
import { linkCopies, nextNews } from "./news.js";
import { unwrapped } from "./unwrapping.js";

const $ = (id) => document.getElementById(id);
const sheet = $("sheet");
const passages = [...sheet.querySelectorAll(".passage:not([hidden])")];
const note = JSON.parse($("shown")?.textContent ?? '{"text": ""}');
const characters = unwrapped(note.text);
const marks = () => passages.map((each) => each.control.checked).join();
const stored = marks();
let at = 0;
let hasSeenTheEnd = false;
let isSent = false;

function point(number) {
  passages[at]?.classList.remove("here");
  at = Math.max(0, Math.min(passages.length - 1, number));
  passages[at]?.classList.add("here");
}

function tally() {
  const count = passages.filter((each) => each.control.checked).length;
  hasSeenTheEnd ||= sheet.scrollHeight - sheet.scrollTop - sheet.clientHeight < 40;
  if (!$("sign")) return;
  const words = `${count || "No"} passage${count === 1 ? "" : "s"} marked.`;
  $("status").textContent = hasSeenTheEnd ? words : `${words} There is more below.`;
  $("sign").lastChild.textContent = hasSeenTheEnd ? " Sign off this note" : " Read on";
}

for (const [number, passage] of passages.entries()) {
  const text = passage.lastElementChild;
  const layers = { copied: note.copied, new: note.new };
  text.append(marked(characters, layers, Number(text.dataset.start), Number(text.dataset.end)));
  passage.addEventListener("change", () => point(number));
}
for (const button of document.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => {
    point(at + Number(button.dataset.step));
    passages[at]?.scrollIntoView({ block: "nearest" });
  });
}
linkCopies(sheet, note.timeline ?? [], (token) => {
  const link = $("notes").querySelector(`[href="?note=${token}"]`);
  return link && (() => link.click());
});
$("next-news")?.addEventListener("click", () => {
  const part = nextNews(sheet);
  if (part) point(passages.indexOf(part.closest(".passage")));
});
$("mark")?.addEventListener("click", () => passages[at]?.control.click());
$("back").addEventListener("click", () => {
  const links = [...$("notes").querySelectorAll("a")];
  const shown = links.findIndex((link) => link.ariaCurrent);
  if (shown) links.at(shown < 0 ? -1 : shown - 1).click();
});
// Nobody can sign for text that has not been on screen, so until then the key turns the page.
sheet.addEventListener("submit", (event) => {
  isSent = hasSeenTheEnd;
  if (isSent) return;
  event.preventDefault();
  sheet.scrollBy(0, sheet.clientHeight - 60);
  const top = sheet.getBoundingClientRect().top;
  point(passages.findIndex((each) => each.getBoundingClientRect().bottom > top + 60));
  tally();
});
sheet.addEventListener("scroll", tally);
sheet.addEventListener("change", tally);
addEventListener("beforeunload", (event) => isSent || marks() === stored || event.preventDefault());

point(0);
tally();
$("notes").querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
sheet.focus();
new Clock("chart").running = true;
$("surface").dataset.ready = "yes";
