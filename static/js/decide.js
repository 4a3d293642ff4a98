import { Clock } from "./clock.js";
import "./keys.js";
import { drawPassage, showNote } from "./text.js";

const { passage, note } = JSON.parse(document.getElementById("shown").textContent);

drawPassage(passage);
document.getElementById("show-note").addEventListener("click", () => showNote(note));
new Clock(document.getElementById("decision").dataset.activity).running = true;
