// New and copied text in a note: where each copy came from, and a key for the next new part.

export const nameOf = (note) =>
  [note.study_day === null ? "" : `Day ${note.study_day}`, note.note_date, note.note_type || "Note"]
    .filter(Boolean)
    .join(" ");

/** `open` takes the token of the note that a copy came from. */
export function linkCopies(within, timeline, open) {
  const copies = [...within.querySelectorAll("[data-source]")];
  for (const [n, copy] of copies.entries()) {
    const { source } = copy.dataset;
    const from = timeline.find((note) => note.note === source);
    copy.title = from ? `Copied from ${nameOf(from)}` : "Copied";
    const goesOn = copies[n + 1]?.dataset.source === source && copy.nextElementSibling === copies[n + 1];
    if (goesOn || !from || !open(source)) continue;
    const link = Object.assign(document.createElement("button"), { type: "button", className: "source" });
    link.ariaLabel = link.title = copy.title;
    link.addEventListener("click", open(source));
    copy.after(link);
  }
}

export function nextNews(within) {
  const parts = [...within.querySelectorAll(".new")];
  const current = within.querySelector(".new.current");
  // A new part runs on until copied text comes between.
  const all = [...within.querySelectorAll(".new, .copied")];
  const gap = all.findIndex((each, n) => n > all.indexOf(current) && each.matches(".copied"));
  const next = (current && gap >= 0 && all.slice(gap).find((each) => each.matches(".new"))) || parts[0];
  current?.classList.remove("current");
  next?.classList.add("current");
  next?.scrollIntoView({ block: "center" });
  return next;
}
