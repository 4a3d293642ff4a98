// Turns characters into text nodes, with a class for each layer of spans that covers them.
// Offsets count characters, not UTF-16 units.

/** `layers` gives spans by class. A "term" becomes a <mark>. A span may carry a third value. */
export function marked(characters, layers, from = 0, to = characters.length) {
  const classes = new Array(to - from).fill("");
  const sources = [];
  for (const [name, spans] of Object.entries(layers)) {
    for (const [start, end, source] of spans ?? []) {
      for (let at = Math.max(start, from); at < Math.min(end, to); at++) {
        if (!classes[at - from].endsWith(` ${name}`)) classes[at - from] += ` ${name}`;
        if (source) sources[at - from] = source;
      }
    }
  }
  const nodes = document.createDocumentFragment();
  for (let start = 0, end = 1; start < classes.length; start = end++) {
    while (classes[end] === classes[start] && sources[end] === sources[start]) end++;
    const text = characters.slice(from + start, from + end).join("");
    const names = classes[start].split(" ").slice(1);
    if (!names.length) {
      nodes.append(text);
      continue;
    }
    const node = nodes.appendChild(document.createElement(names.includes("term") ? "mark" : "span"));
    Object.assign(node, { className: names.join(" "), textContent: text });
    if (sources[start]) node.dataset.source = sources[start];
  }
  return nodes;
}
