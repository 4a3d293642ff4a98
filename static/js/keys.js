// One key for each control that has a data-key. While a dialog is open, only its own keys work.
addEventListener("keydown", (event) => {
  if (event.target.matches?.("input:not([type=checkbox]), textarea")) {
    if (["Enter", "Escape"].includes(event.key) && !event.isComposing) {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const scope = document.querySelector("dialog[open]") ?? document.getElementById("surface");
  const key = event.key?.toLowerCase();
  const control = [...scope.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  if (!control) return;
  event.preventDefault();
  if (control.type === "text") control.focus();
  else control.click();
});

// A clicked answer must not keep the focus, or Space and Enter would answer the next passage.
document.querySelector(".answers").addEventListener("click", () => document.activeElement.blur());
