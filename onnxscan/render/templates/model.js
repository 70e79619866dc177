(() => {
  const x = { tight: true, text: String, title: "Nodes in order" };
  const series = (key, text) => data.nodes.flatMap((node, index) =>
    key in node ? [{ x: index + 1, y: node[key], tip: `${node.name}: ${key === "live" && node.bound ? "≥ " : ""}${text(node[key])}`, flops: node.flops }] : []);
  const mostFlops = data.nodes.reduce((most, node) => Math.max(most, node.flops ?? 0), 0);
  const dots = series("intensity", scaled).filter((point) => point.y > 0);
  for (const dot of dots) dot.radius = 1.5 + 5 * Math.sqrt(dot.flops / mostFlops);

  const uncounted = data.nodes.flatMap((node, index) => (node.uncounted ? [{ x: index + 1, kind: "failed", tip: `${node.name} is not counted` }] : []));
  const live = series("live", byteSize).map((point) => (data.nodes[point.x - 1].bound ? { ...point, kind: "hollow" } : point));
  const highest = live.reduce((best, point) => (point.y > best.y ? point : best), live[0]);
  const peak = highest ? [{ ...highest, kind: "peak", caption: `Peak: ${data.peak}` }] : [];
  const lines = [live, series("measured", byteSize)];

  for (const button of document.querySelectorAll("#uncounted button")) button.onclick = () => showInTable("Nodes", button.title);
  if (byId("uncounted")) oneTabStop(byId("uncounted"));
  chart("memory", { x, y: { base: 2, text: byteSize }, lines, rules: [...uncounted, ...peak] });
  chart("intensity", { x, y: { log: true, text: scaled }, dots, rules: uncounted });
  chart("field", { x, y: { text: (tick) => String(+tick.toFixed(1)) }, lines: [series("field", String)] });
  chart("sparsity", { x, y: { most: 1, text: percent }, bars: series("sparsity", percent) });
})();
