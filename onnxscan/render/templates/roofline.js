(() => {
  const timed = data.nodes.filter((node) => node.intensity && node.predicted_ms);
  const longest = timed.reduce((most, node) => Math.max(most, node.predicted_ms), 0);
  const dots = timed.map((node) => ({
    x: node.intensity,
    y: (1000 * node.flops) / node.predicted_ms,
    radius: 1.5 + 5 * Math.sqrt(node.predicted_ms / longest),
    tip: `${node.name}: ${milliseconds(node.predicted_ms)}, bound by ${node.limit}`,
  }));
  const ridge = data.roof.flops / data.roof.bytes;
  const least = dots.reduce((low, dot) => Math.min(low, dot.x), ridge / 2);
  const most = dots.reduce((high, dot) => Math.max(high, dot.x), 2 * ridge);
  const roof = [least, ridge, most].map((x) => ({ x, y: Math.min(data.roof.flops, x * data.roof.bytes), tip: "The peaks of the hardware" }));
  chart("roofline", { x: { log: true, text: scaled, title: "FLOPs per byte moved" }, y: { log: true, text: scaled }, lines: [[], roof], dots });
})();
