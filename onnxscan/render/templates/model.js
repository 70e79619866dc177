(() => {
  const x = { tight: true, text: String, title: "Nodes in order" };
  const series = (key, text) => data.nodes.flatMap((node, index) =>
    key in node ? [{ x: index + 1, y: node[key], tip: `${node.name}: ${key === "live" && node.bound ? "≥ " : ""}${text(node[key])}`, flops: node.flops }] : []);
  const mostFlops = data.nodes.reduce((most, node) => Math.max(most, node.flops ?? 0), 0);
  const dots = series("intensity", scaled).filter((point) => point.y > 0);
  for (const dot of dots) dot.radius = 1.5 + 5 * Math.sqrt(dot.flops / mostFlops);

  chart("memory", { x, y: { base: 2, text: byteSize }, lines: [series("live", byteSize), series("measured", byteSize)] });
  chart("intensity", { x, y: { log: true, text: scaled }, dots });
  chart("field", { x, y: { text: (tick) => String(+tick.toFixed(1)) }, lines: [series("field", String)] });
  chart("sparsity", { x, y: { most: 1, text: percent }, bars: series("sparsity", percent) });
})();
