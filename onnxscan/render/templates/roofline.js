(() => {
  const timed = data.nodes.filter((node) => node.intensity && node.predicted_ms && !node.onCpu);
  const longest = timed.reduce((most, node) => Math.max(most, node.predicted_ms), 0);
  const slowest = [...timed].sort((a, b) => b.predicted_ms - a.predicted_ms).slice(0, 5);
  const dots = timed.map((node) => ({
    x: node.intensity,
    y: (1000 * node.flops) / node.predicted_ms,
    radius: 1.5 + 5 * Math.sqrt(node.predicted_ms / longest),
    tip: `${node.name}: ${milliseconds(node.predicted_ms)} predicted, bound by ${node.limit}`,
  }));
  const callouts = slowest.map((node) => ({ ...dots[timed.indexOf(node)], text: `${middle(node.name, 24)}, ${milliseconds(node.predicted_ms)}` }));
  const ridge = data.roof.flops / data.roof.bytes;
  const least = dots.reduce((low, dot) => Math.min(low, dot.x), ridge / 2);
  const most = dots.reduce((high, dot) => Math.max(high, dot.x), 2 * ridge);
  const roof = [least, ridge, most].map((x) => ({ x, y: Math.min(data.roof.flops, x * data.roof.bytes), tip: "The peaks of the hardware" }));
  const captions = [
    { ...roof[2], anchor: "end", text: `Arithmetic: ${scaled(data.roof.flops)}FLOP/s` },
    { ...roof[0], anchor: "start", text: `Bandwidth: ${scaled(data.roof.bytes)}B/s` },
  ];
  const x = { log: true, text: scaled, title: "FLOPs per byte moved" }, y = { log: true, text: scaled, title: "Predicted FLOPs a second" };
  chart("roofline", { x, y, height: 280, lines: [[], roof], dots, captions, callouts });
})();
