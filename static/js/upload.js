// A large file takes a while to send, so say so, and do not send it twice.
const button = document.querySelector("#upload button");
const label = button.textContent;

button.form.addEventListener("submit", () => {
  Object.assign(button, { disabled: true, textContent: "Uploading…" });
});
addEventListener("pageshow", () => Object.assign(button, { disabled: false, textContent: label }));
