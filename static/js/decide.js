import { Clock } from "./clock.js";
import "./keys.js";
import { drawPassage, showNote } from "./text.js";

const { passage, note } = JSON.parse(document.getElementById("shown").textContent);

drawPassage(passage);
document.getElementById("show-note").addEventListener("click", () => showNote(note));
new Clock(document.getElementById("decision").dataset.activity).running = true;

// As on the review page, a yes leads first to its fields.
document.getElementById("decision").addEventListener("submit", (event) => {
  const asked = { yes: "[data-field]", exclude: "[data-field=event_date]" }[event.submitter?.value];
  const labels = asked ? [...document.querySelectorAll(`${asked}[data-required]`)] : [];
  const empty = labels.find((label) => !label.control.value.trim());
  if (!empty) return;
  event.preventDefault();
  empty.control.focus();
});
