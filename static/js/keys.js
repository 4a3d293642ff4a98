// One key for each control that has a data-key. While a dialog is open, only its own keys work,
// except that a passage can be answered from its surrounding note.
addEventListener("keydown", (event) => {
  if (event.target.matches?.("input:not([type=checkbox], [type=radio]), textarea, select")) {
    if (["Enter", "Escape"].includes(event.key) && !event.isComposing) {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const dialog = document.querySelector("dialog[open]");
  const scope = dialog ? `dialog[open]${dialog.id === "note" && !dialog.dataset.elsewhere ? ", .answers" : ""}` : "#surface";
  const controls = [...document.querySelectorAll(`:is(${scope}) [data-key]`)];
  const control = controls.find((each) => each.dataset.key === event.key?.toLowerCase());
  if (!control || control.closest("[inert]")) return;
  event.preventDefault();
  if (dialog && !dialog.contains(control)) dialog.close();
  if (control.type === "text") control.focus();
  else control.click();
});

// Neither a double click, nor Space or Enter on the clicked button, may act on the next passage.
function actOnce(event) {
  event.target.closest("button")?.blur();
  if (event.detail < 2) return;
  event.preventDefault();
  event.stopPropagation();
}
for (const control of document.querySelectorAll(".answers, #undo, #pause")) {
  control.addEventListener("click", actOnce, { capture: true });
}

// Nobody reads a passage this fast: an answer so soon was meant for the one before.
export const TOO_SOON_MS = 300;
// A page that an answer has led to arrives with its own answers inert.
setTimeout(() => (document.querySelector(".answers").inert = false), TOO_SOON_MS);
