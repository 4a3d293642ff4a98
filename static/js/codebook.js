const dialog = document.getElementById("codebook");
document.getElementById("show-codebook").addEventListener("click", () => dialog.showModal());
