// The page for giving a patient a category: one note at a time, with a search of the whole chart.
import { Clock } from "./clock.js";
import "./codebook.js";
import "./keys.js";
import { marked } from "./marking.js";
import { unwrapped } from "./unwrapping.js";

const $ = (id) => document.getElementById(id);
const note = JSON.parse($("note").textContent);
const buttons = [...$("notes").querySelectorAll("button")];
const at = buttons.findIndex((each) => each.ariaCurrent);

if (note) $("text").append(marked(unwrapped(note.text), { term: note.found }));
$("text").querySelector("mark")?.scrollIntoView({ block: "center" });
buttons[at]?.scrollIntoView({ block: "center" });
for (const button of document.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => buttons[at + Number(button.dataset.step)]?.click());
}
$("next-match").addEventListener("click", () => {
  [...buttons.slice(at + 1), ...buttons].find((each) => "found" in each.dataset)?.click();
});
$("query").addEventListener("keydown", (event) => event.key === "Enter" && $("search").click());
$("sheet").focus();
new Clock("chart").running = true;
$("surface").dataset.ready = "yes";
