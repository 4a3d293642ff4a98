/**
 * Joins lines that the hospital's system wrapped, so that they wrap at our width instead.
 * Lists, headings and short lines keep their breaks. Each character keeps its place.
 */
export function unwrapped(text) {
  const lines = text.split(/(?<=\n|\r(?![\r\n]))/);
  const width = lines.reduce((most, line) => Math.max(most, line.trimEnd().length), 0);
  const startsItem = /^\s*(?:$|[-*•]|#\d*[.:)]?\s|\(?[a-z][.)]\s|[A-Z][\w /&-]{0,40}:)/;
  const isTable = (line) => /\S(?: {3,}|\t)\S/.test(line);
  const numberOf = (line) => Number(/^\s*\(?(\d{1,2})[.)]\s/.exec(line)?.[1] ?? NaN);
  const numbers = new Set(lines.map(numberOf).filter(Boolean));
  // "12. For now" may only be the end of a sentence. A list's numbers have neighbours.
  const isNumbered = (line) => [-1, 1].some((step) => numbers.has(numberOf(line) + step));
  return lines.flatMap((line, n) => {
    const next = lines[n + 1] ?? "";
    const body = line.trimEnd();
    const reach = body.length + next.split(/\s/, 1)[0].length;
    const wasFull = body.length >= 40 && reach >= Math.min(width, 80) - 12;
    // A passage cut from a long paragraph starts part-way along a line.
    const startsLate = n === 0 && width >= 60 && /[a-z][^.:?!]*[^.:?!]$/.test(body.slice(-200));
    const keepsBreak = startsItem.test(next) || isNumbered(next) || isTable(line) || isTable(next);
    const joins = (wasFull || startsLate) && width <= 135 && !keepsBreak;
    const ending = [...line.slice(body.length)].map(() => "");
    if (ending.length && n < lines.length - 1) ending[0] = joins ? " " : "\n";
    return [...body, ...ending];
  });
}
