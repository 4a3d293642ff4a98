// The fields that an outcome asks for at a yes. Enter goes on to the next, and Escape cancels.
const form = document.getElementById("details");
const labels = [...(form?.querySelectorAll("[data-field]") ?? [])];
const inputs = () => labels.filter((label) => !label.hidden).map((label) => label.control);
let send;

export const asksFor = (verdict) => labels.length > 0 && ["yes", "exclude"].includes(verdict);

export function closeDetails(values = {}) {
  if (!form) return;
  for (const label of labels) label.control.value = values[label.dataset.field] ?? "";
  if (form.contains(document.activeElement)) document.activeElement.blur();
  form.hidden = true;
}

/** `submit` takes the values by key. The form stays until it is closed. */
export function openDetails(verdict, submit) {
  send = submit;
  for (const label of labels) label.hidden = verdict === "exclude" && label.dataset.field !== "event_date";
  form.querySelector("button span").textContent = `Save as ${verdict}`;
  form.hidden = false;
  inputs()[0].focus();
}

form?.addEventListener("keydown", (event) => {
  event.stopPropagation();
  if (event.key === "Escape") closeDetails();
  if (event.key !== "Enter" || event.isComposing || !inputs().includes(event.target)) return;
  event.preventDefault();
  const next = inputs()[inputs().indexOf(event.target) + 1];
  if (event.repeat) return;
  if (next) next.focus();
  else form.requestSubmit();
});
form?.addEventListener("reset", () => closeDetails());
form?.addEventListener("submit", (event) => {
  event.preventDefault();
  send(Object.fromEntries(inputs().map((each) => [each.closest("label").dataset.field, each.value])));
});
