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
    if (item !== focus) history.pushState({ module: items.indexOf(item), from: items.indexOf(focus) }, "");
    show(item);
  }
  addEventListener("popstate", (event) => {
    const item = items[event.state?.module ?? 0];
    if (item !== focus) show(item);
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || focus === root || event.target.value) return; // In a search, Escape clears the text.
    const isOneStepBack = history.state?.from === items.indexOf(focus.parent) && items[history.state.module] === focus;
    if (isOneStepBack) history.back();
    else zoom(focus.parent);
  });
  const short = (item) => (item.parent && item.name.startsWith(`${item.parent.name}.`) && !/\.\d+$/.test(item.name)
    ? item.name.slice(item.parent.name.length + 1) : item.name.replace(/.*\.(?=[^.]+\.\d+$)|.* (?=\()/, ""));

  // Parameters and measured times are known even of nodes that have no cost. Any other share could be anything.
  const isExact = () => metric === 1 || metric === 2;

  // A layer that is not counted still gets some width, and more if it holds many of the parameters.
  function weigh() {
    const uncounted = isExact() ? [] : items.filter((item) => !item.complete && !item.children.length);
    const whole = value(root) || 1, parameters = root.values[1] || 1;
    for (const item of items) item.weight = item.children.length ? 0 : value(item);
    for (const item of uncounted) item.weight += whole * (0.03 / uncounted.length + (0.5 * (item.values?.[1] ?? 0)) / parameters);
    for (const item of items.slice(1).reverse()) item.parent.weight += item.weight;
  }

  function draw() {
    const tiles = [];
    let rows = 0;
    (function place(item, start, row, hue) {
      const width = item.weight / focus.weight;
      if (!(width > 0.001) || row === DEEPEST) return;
      const allAreBounds = metric === 3 && data.timesAreBounds;
      const isBound = allAreBounds || (!isExact() && !item.complete);
      const share = isExact() || (data.complete && !allAreBounds) ? `, ${percent(value(item) / value(root))}` : "";
      const figure = isBound && !value(item) ? "not counted" : (isBound ? "≥ " : "") + text(value(item)) + share;
      const style = `left: ${100 * start}%; width: ${100 * width}%; top: ${row * ROW}px; --hue: ${hue}`;
      const caption = width > 0.14 ? `${short(item)} · ${figure}` : width > 0.06 ? short(item) : width > 0.02 ? item.name.split(/[. ]/).pop() : "";
      const onclick = () => zoom(item === focus ? item.parent ?? root : item);
      tiles.push(element("button", { style, class: isBound ? "bound" : "", title: `${item.name}: ${figure}`, onclick }, caption));
      rows = Math.max(rows, row + 1);
      const siblings = item.children.filter((child) => child.weight);
      siblings.forEach((child, index) => {
        place(child, start, row + 1, siblings.length > 1 && width > 0.9 ? 150 + 47 * index : hue);
        start += child.weight / focus.weight;
      });
    })(focus, 0, 0, 215);
    byId("icicle").replaceChildren(...(tiles.length ? tiles : [element("p", { class: "quiet" }, "There is none here.")]));
    oneTabStop(byId("icicle"));
    byId("icicle").style.height = `${Math.max(1, rows) * ROW}px`;
    const trail = [];
    for (let item = focus; item; item = item.parent) trail.unshift(element("button", { onclick: () => zoom(item) }, short(item)), "›");
    byId("trail").replaceChildren(...trail, focus === root ? " click a module to zoom in" : " Escape zooms out");
    oneTabStop(byId("trail"));
  }

  choices("metrics", Object.keys(METRICS).filter((name, index) => index < 2 || root.values[index]), (name) => {
    [metric, text] = METRICS[name];
    if (byId("timing")) byId("timing").hidden = name !== "Measured time";
    weigh();
    draw();
  });
})();
