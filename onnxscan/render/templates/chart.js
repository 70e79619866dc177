const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("blank").namespaceURI, tag), attributes, children);

// The ticks of an axis, and a function from a value to its share of the axis.
function axis({ log, base = 10, most, tight }, values) {
  const high = most ?? values.reduce((a, b) => Math.max(a, b), 0);
  if (log) {
    const factor = base === 2 ? 32 : 10, power = (value) => Math.log2(value) / Math.log2(factor);
    const low = Math.floor(power(values.reduce((a, b) => Math.min(a, b))) + 1e-9);
    const span = Math.max(1, Math.ceil(power(high) - 1e-9) - low);
    return { ticks: Array.from({ length: span + 1 }, (_, i) => factor ** (low + i)), share: (value) => (power(value) - low) / span };
  }
  const unit = base ** Math.floor(Math.log((high || 4) / 4) / Math.log(base));
  const step = unit * [1, 2, 5, 10].find((factor) => 5 * factor * unit >= high);
  const end = tight ? high + 1 : Math.max(1, Math.ceil(high / step)) * step;
  return { ticks: Array.from({ length: Math.floor(end / step + 1e-9) + 1 }, (_, i) => i * step), share: (value) => value / end };
}

const CALLOUTS = 205; // The width of their list.
const charts = new Map();
addEventListener("resize", () => charts.forEach((content, id) => chart(id, content)));

// `lines` are lists of points. `dots` and `bars` are points. A point has x, y and a tip, and perhaps a colour and a range.
// `rules` are upright lines, with an x, a tip, and perhaps a caption. `levels` are flat ones, with a y and a caption.
// `captions` are texts, with an x, a y and an anchor. `callouts` are points whose texts stand in a list at the lower right,
// each with a line to its point, so that they need no free room there. `onDots` is given the dots that lie where the user clicks.
function chart(id, content) {
  const { x, y, height = 200, lines = [], dots = [], bars = [], rules = [], levels = [], captions = [], callouts = [], onDots } = content;
  const box = byId(id), points = [...lines.flat(), ...dots, ...bars];
  if (!box) return;
  charts.set(id, content);
  box.replaceChildren();
  if (!points.length) return box.append(element("p", { class: "quiet" }, "Nothing to show."));
  const across = axis(x, [...points, ...rules].map((p) => p.x)), up = axis(y, [...points, ...levels].flatMap((p) => p.range ?? [p.y]));
  const width = Math.max(280, box.clientWidth), left = 62, right = width - 20, top = 22, bottom = height - 36;
  const toX = (value) => left + across.share(value) * (right - left), toY = (value) => bottom - up.share(value) * (bottom - top);
  const label = (text, px, py, anchor) => shape("text", { x: px, y: py, "text-anchor": anchor }, text);
  const coloured = (p) => (p?.colour ? { style: `color: ${p.colour}` } : {});
  const tip = (point) => shape("title", {}, point.tip);
  const dot = (p, kind) => shape("circle", { cx: toX(p.x), cy: toY(p.y), r: p.radius ?? 3, class: kind ?? "", ...coloured(p) }, tip(p));
  // Of dots that overlap, the one on top need not be the one that was aimed at.
  function onclick(event) {
    if (!onDots || event.target.tagName !== "circle") return;
    const aim = new DOMPoint(event.clientX, event.clientY).matrixTransform(event.currentTarget.getScreenCTM().inverse());
    const distance = (p) => Math.hypot(toX(p.x) - aim.x, toY(p.y) - aim.y);
    const least = Math.min(...dots.map(distance));
    onDots(dots.filter((p) => distance(p) <= least + 2));
  }
  const thickness = Math.max(1, Math.min(18, 0.8 * (toX(2) - toX(1))));
  const placed = dots.map((p) => ({ name: p.name, x: toX(p.x), y: toY(p.y), badness: p.badness ?? 0, reach: p.badness === undefined ? 3 : 2 * p.radius }));
  box.append(shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", onclick },
    up.ticks.flatMap((tick) => [
      shape("line", { x1: left, x2: right, y1: toY(tick), y2: toY(tick) }),
      label(y.text(tick), left - 6, toY(tick) + 4, "end"),
    ]),
    across.ticks.filter((tick) => x.log || Number.isInteger(tick)).map((tick) => label(x.text(tick), toX(tick), bottom + 15, "middle")),
    label(x.title, (left + right) / 2, height - 3, "middle"),
    label(y.title ?? "", 4, 10, "start"),
    bars.map((p) => shape("rect", { x: toX(p.x) - thickness / 2, y: toY(p.y) - 1, width: thickness, height: bottom - toY(p.y) + 1 }, tip(p))),
    lines.map((line, index) => shape("g", { class: `${index ? "second" : ""} ${line.some((p) => p.isBound) ? "dashed" : ""}`, ...coloured(line[0]) },
      shape("path", { d: line.length === 0 ? "" : `M${line.map((p) => `${toX(p.x).toFixed(1)},${toY(p.y).toFixed(1)}`).join("L")}` }),
      line.map((p) => dot(p, p.kind ?? (line.length > 1 ? "target" : ""))))),
    dots.filter((p) => p.range).map((p) => shape("line", { class: "range", x1: toX(p.x), x2: toX(p.x), y1: toY(p.range[0]), y2: toY(p.range[1]), ...coloured(p) })),
    dots.map((p) => dot(p, p.kind)),
    levels.map((p) => shape("g", { class: "rule failed level" },
      shape("line", { x1: left, x2: right, y1: toY(p.y), y2: toY(p.y) }), label(p.caption, left + 4, toY(p.y) - 4, "start"))),
    captions.map((p) => label(p.text, toX(p.x) + (p.anchor === "start" ? 8 : 0), toY(p.y) + (p.anchor === "start" ? 12 : -5), p.anchor)),
    rules.map((p) => shape("g", { class: `rule ${p.kind}` },
      shape("line", { x1: toX(p.x), x2: toX(p.x), y1: top, y2: bottom }, tip(p)),
      p.caption ? label(p.caption, toX(p.x), top - 6, toX(p.x) < (left + right) / 2 ? "start" : "end") : "")),
    [...callouts].sort((a, b) => a.y - b.y).map((p, place) => shape("g", { class: "callout" },
      shape("line", { x1: toX(p.x), y1: toY(p.y), x2: right - CALLOUTS - 3, y2: bottom - 10 - 14 * place }),
      label(p.text, right - CALLOUTS, bottom - 6 - 14 * place, "start"))),
    labelsFor(placed, left, right).map((p) => label(p.name, p.x, p.y + 4, p.anchor)),
  ));
}

// A dot gets its name only on a side where no other dot or name is near, so that it cannot be read as another's.
function labelsFor(dots, left, right) {
  const GAP = 9, LETTER = 6.2, CLEAR = 14;
  const spots = []; // Dots that cover each other share the label of the worst, which counts the others.
  const overlaps = (spot, dot) => Math.hypot(spot.x - dot.x, spot.y - dot.y) < dot.reach;
  for (const dot of dots.filter((each) => each.name).sort((a, b) => b.badness - a.badness)) {
    const same = spots.find((spot) => overlaps(spot, dot));
    if (same) same.name = `${same.first} +${++same.others}`;
    else spots.push({ ...dot, first: dot.name, others: 0 });
  }
  const isApart = (dot) => !spots.some((spot) => overlaps(spot, dot));
  const taken = [...spots, ...dots.filter(isApart)].map((dot) => ({ dot, from: dot.x, to: dot.x, y: dot.y })), labels = [];
  for (const dot of spots) {
    const width = LETTER * dot.name.length;
    const sides = [{ anchor: "start", x: dot.x + GAP, from: dot.x, to: dot.x + GAP + width }, { anchor: "end", x: dot.x - GAP, from: dot.x - GAP - width, to: dot.x }];
    const isFree = (side) => side.from >= left && side.to <= right && taken.every((other) =>
      other.dot === dot || Math.abs(other.y - dot.y) >= CLEAR || other.to < side.from - CLEAR || other.from > side.to + CLEAR);
    const side = sides.find(isFree);
    if (!side) continue;
    taken.push({ ...side, y: dot.y });
    labels.push({ ...side, name: dot.name, y: dot.y });
  }
  return labels;
}
