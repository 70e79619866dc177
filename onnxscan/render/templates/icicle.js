(() => {
  const ROW = 28, DEEPEST = 7;
  const METRICS = { MACs: [0, scaled], Parameters: [1, scaled], "Measured time": [2, milliseconds], "Predicted time": [3, milliseconds] };
  const root = { name: "model", complete: data.complete, children: [] }, open = [root], items = [root];
  for (const [name, depth, complete, ...values] of data.tree) {
    open[depth] = { name, complete, values, children: [], parent: open[depth - 1] };
    open[depth - 1].children.push(open[depth]);
    items.push(open[depth]);
  }
  root.values = Object.values(METRICS).map(([index]) => root.children.reduce((sum, child) => sum + (child.values[index] ?? 0), 0));
  let focus = root, metric, text;
  const value = (item) => item.values[metric] ?? 0;
  const show = (item) => { focus = item; draw(); byId("icicle").firstChild.focus({ preventScroll: true }); };
  // Each zoom is an entry of the browser's history, so that Back undoes it.
  function zoom(item) {
    if (item !== focus) history.pushState({ module: items.indexOf(item) }, "");
    show(item);
  }
  addEventListener("popstate", (event) => {
    const item = items[event.state?.module ?? 0];
    if (item !== focus && (event.state || !location.hash)) show(item);
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && focus !== root && event.target.tagName !== "INPUT") history.state ? history.back() : show(root);
  });
  const short = (item) => (item.parent && item.name.startsWith(`${item.parent.name}.`) && !/\.\d+$/.test(item.name)
    ? item.name.slice(item.parent.name.length + 1) : item.name.replace(/.*\.(?=[^.]+\.\d+$)|.* (?=\()/, ""));

  function draw() {
    const tiles = [];
    let rows = 0;
    (function place(item, start, row, hue) {
      const width = value(item) / value(focus);
      if (!(width > 0.001) || row === DEEPEST) return;
      // Parameters and measured times are known even of nodes that have no cost. Any other share could be anything.
      const isExact = metric === 1 || metric === 2, allAreBounds = metric === 3 && data.timesAreBounds;
      const isBound = allAreBounds || (!isExact && !item.complete);
      const share = isExact || (data.complete && !allAreBounds) ? `, ${percent(value(item) / value(root))}` : "";
      const figure = (isBound ? "≥ " : "") + text(value(item)) + share;
      const style = `left: ${100 * start}%; width: ${100 * width}%; top: ${row * ROW}px; --hue: ${hue}`;
      const caption = width > 0.14 ? `${short(item)} · ${figure}` : width > 0.06 ? short(item) : width > 0.02 ? item.name.split(/[. ]/).pop() : "";
      const onclick = () => zoom(item === focus ? item.parent ?? root : item);
      tiles.push(element("button", { style, class: isBound ? "bound" : "", title: `${item.name}: ${figure}`, onclick }, caption));
      rows = Math.max(rows, row + 1);
      const siblings = item.children.filter(value);
      siblings.forEach((child, index) => {
        place(child, start, row + 1, siblings.length > 1 && width > 0.9 ? 150 + 47 * index : hue);
        start += value(child) / value(focus);
      });
    })(focus, 0, 0, 215);
    byId("icicle").replaceChildren(...(tiles.length ? tiles : [element("p", { class: "quiet" }, focus.complete ? "There is none here." : "Nothing here could be counted.")]));
    oneTabStop(byId("icicle"));
    byId("icicle").style.height = `${Math.max(1, rows) * ROW}px`;
    const trail = [];
    for (let item = focus; item; item = item.parent) trail.unshift(element("button", { onclick: () => zoom(item) }, short(item)), "›");
    byId("trail").replaceChildren(...trail, focus === root ? " click a module to zoom in" : " Escape goes back");
    oneTabStop(byId("trail"));
  }

  choices("metrics", Object.keys(METRICS).filter((name, index) => index < 2 || root.values[index]), (name) => {
    [metric, text] = METRICS[name];
    draw();
  });
})();
