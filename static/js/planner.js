// The page comes with a row for every threshold, so the slider needs no request.
const $ = (id) => document.getElementById(id);
const rows = [...document.querySelectorAll("[data-threshold]")];
const plotted = rows.filter((row) => "plotted" in row.dataset);
const dots = $("plan")?.querySelector(".series").querySelectorAll("circle") ?? [];

function show() {
  const chosen = rows[$("slider").value];
  for (const row of rows) row.hidden = row !== chosen;
  for (const [n, dot] of dots.entries()) dot.setAttribute("r", plotted[n] === chosen ? 7 : 2.5);
  $("threshold").value = $("slider").ariaValueText = chosen.dataset.threshold;
  $("flagged").textContent = chosen.dataset.flagged;
}

$("slider").addEventListener("input", show);
show();
