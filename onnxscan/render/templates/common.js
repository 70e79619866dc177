const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// Children are appended as nodes or as text, so a name can never become markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) node.append(child);
  return node;
}
const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

function withPrefix(value, base, prefixes) {
  const power = Math.max(0, Math.min(prefixes.length - 1, Math.floor(Math.log(value || 1) / Math.log(base) + 1e-9)));
  return `${+(value / base ** power).toPrecision(3)}${prefixes[power]}`;
}
const scaled = (value) => withPrefix(value, 1000, ["", "k", "M", "G", "T", "P", "E"]);
const byteSize = (value) => withPrefix(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const milliseconds = (time) => `${+time.toPrecision(3)} ms`;
const percent = (share) => `${+(100 * share).toFixed(1)}%`;

function choices(id, names, choose) {
  const pick = (name) => {
    for (const button of byId(id).children) button.setAttribute("aria-pressed", button.textContent === name);
    choose(name);
  };
  if (names.length > 1) byId(id).append(...names.map((name) => element("button", { onclick: () => pick(name) }, name)));
  pick(names[0]);
}
