// A large file takes a while to send: refuse one that is too large first, and never send it twice.
const form = document.getElementById("upload");
const [input, button] = [form.querySelector("[type=file]"), form.querySelector("button")];
const label = button.textContent;

input.addEventListener("change", () => {
  const size = [...input.files].reduce((sum, file) => sum + file.size, 0);
  const tooLarge = size > Number(form.dataset.limit) && "This is over the limit. Upload it in parts.";
  const tooMany = input.files.length > 500 && "For over 500 files, upload a ZIP of them.";
  input.setCustomValidity(tooLarge || tooMany || "");
  input.reportValidity();
});
form.addEventListener("submit", () => Object.assign(button, { disabled: true, textContent: "Uploading…" }));
addEventListener("pageshow", () => Object.assign(button, { disabled: false, textContent: label }));
