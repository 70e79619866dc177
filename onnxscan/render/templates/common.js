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

const middle = (text, most) => (text.length <= most ? text : `${text.slice(0, Math.floor(most / 2) - 1)}…${text.slice(-Math.ceil(most / 2))}`);

// A module is written `a.b` and its nodes `/a/b`, and a search for either finds both.
const searchable = (text) => text.toLowerCase().replaceAll("/", ".");
const queryOf = (id) => searchable(byId(id).value.trim().replace(/^\//, ""));

// A query may be copied from a table, where a name can be cut short by `…`. Each of its parts must be found.
const isFound = (query, text) => query.split(/[\s…*]+/).every((part) => searchable(text).includes(part));

// The buttons in the box take one tab stop together, and the arrow keys move between those that are in sight.
function oneTabStop(box, current) {
  const buttons = [...box.querySelectorAll("button, summary")];
  const isInSight = (button) => button.tagName === "SUMMARY" || !button.closest("details:not([open])");
  const rest = (chosen) => buttons.forEach((button) => { button.tabIndex = button === chosen ? 0 : -1; });
  rest(current ?? buttons[0]);
  box.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    const inSight = buttons.filter(isInSight), next = step && inSight[inSight.indexOf(event.target) + step];
    if (!next) return;
    event.preventDefault();
    rest(next);
    next.focus();
  };
}

function choices(id, names, choose) {
  const pick = (name) => {
    for (const button of byId(id).children) button.setAttribute("aria-pressed", button.textContent === name);
    choose(name);
  };
  if (names.length > 1) byId(id).append(...names.map((name) => element("button", { onclick: () => pick(name) }, name)));
  pick(names[0]);
}
