choices("across", data.axes.length ? data.axes : ["the only size"], (axis) => {
  const place = data.axes.indexOf(axis);
  for (const figure of data.figures) {
    const text = figure.bytes ? byteSize : scaled, lines = new Map();
    for (const point of data.points) {
      const others = point.sizes.filter((size, index) => index !== place).join();
      const where = data.axes.map((name, index) => `${name} ${point.sizes[index]}`).join(", ");
      const y = point.figures[figure.name];
      const isBound = point.bounds.includes(figure.name);
      if (y === null) continue;
      if (!lines.has(others)) lines.set(others, []);
      lines.get(others).push({ x: point.sizes[place] ?? 1, y, tip: `${where}: ${isBound ? "≥ " : ""}${text(y)}` });
    }
    byId(figure.name).replaceChildren();
    chart(figure.name, {
      x: { text: String, title: axis },
      y: { base: figure.bytes ? 2 : 10, text },
      lines: [...lines.values()].map((line) => line.sort((a, b) => a.x - b.x)),
      dots: [...lines.values()].flat(),
    });
  }
});
