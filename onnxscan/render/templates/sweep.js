choices("across", data.axes.length ? data.axes : ["the only size"], (axis) => {
  const place = data.axes.indexOf(axis);
  const sizesOf = (point, skipped) => data.axes.flatMap((name, index) => (index === skipped ? [] : [`${name} ${point.sizes[index]}`])).join(", ");
  const names = [...new Set(data.points.map((point) => sizesOf(point, place)))];
  const spansOrders = (values) => values.length > 1 && values.every((value) => value > 0) && Math.max(...values) >= 100 * Math.min(...values);
  // The hues keep clear of red, which marks what does not fit.
  const colourOf = (name) => `oklch(var(--series) 0.14 ${70 + ((185 + (260 * names.indexOf(name)) / names.length) % 260)})`;
  byId("legend").replaceChildren(...(names.length > 1 ? names.map((name) => element("span", {}, element("b", { style: `color: ${colourOf(name)}` }, "● "), name)) : []));

  for (const figure of data.figures) {
    const text = figure.bytes ? byteSize : scaled, isMemory = figure.name === "predicted_peak_bytes";
    const lines = new Map(names.map((name) => [name, []])), dots = [];
    for (const point of data.points.filter((each) => each.figures[figure.name] !== null)) {
      const y = point.figures[figure.name], range = point.ranges[figure.name], name = sizesOf(point, place);
      const isBound = point.bounds.includes(figure.name), isTooLarge = point.fits === false && (range !== undefined || isMemory);
      const remarks = (range ? ` (predicted, from ${text(range[0])} to ${text(range[1])})` : "") + (isTooLarge ? ", which does not fit" : "");
      const spot = { x: point.sizes[place] ?? 1, y, isBound, colour: colourOf(name), tip: `${sizesOf(point)}: ${isBound ? "≥ " : ""}${text(y)}${remarks}` };
      lines.get(name).push({ ...spot, kind: "target" });
      dots.push({ ...spot, range, kind: `${isBound ? "hollow" : ""} ${isTooLarge ? "failed" : ""}`, colour: isTooLarge ? null : spot.colour });
    }
    // A capacity far above all sizes would only flatten the chart.
    const showsCapacity = isMemory && data.capacity && dots.some((dot) => 4 * (dot.range?.[1] ?? dot.y) > data.capacity);
    chart(figure.name, {
      x: { text: String, title: axis, log: spansOrders(dots.map((dot) => dot.x)) },
      y: { base: figure.bytes ? 2 : 10, text, log: spansOrders(dots.flatMap((dot) => dot.range ?? [dot.y])), title: isMemory && data.capacity && !showsCapacity ? `The capacity of ${byteSize(data.capacity)} is far above` : "" },
      lines: [...lines.values()].map((line) => line.sort((a, b) => a.x - b.x)),
      dots,
      levels: showsCapacity ? [{ y: data.capacity, caption: `Capacity: ${byteSize(data.capacity)}` }] : [],
    });
  }
});
