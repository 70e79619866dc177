(() => {
  const FIRST_ROWS = 400;
  const UNITS = { k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };
  const STATUSES = ["partial", "over_budget", "failed"];
  let table, column, descending, limit;

  function amount(text) {
    const match = text.replaceAll(",", "").match(/(-?[\d.]+) ?([KMGT]iB|[kMGTPE](?![a-z]))?/);
    return match ? match[1] * (UNITS[match[2]] ?? 1) : NaN;
  }

  // An unknown figure goes last in either direction.
  function order(left, right) {
    const sign = descending ? -1 : 1;
    const [a, b] = [left, right].map((index) => table.rows[index][column]);
    const [x, y] = column < table.words ? [NaN, NaN] : [amount(a), amount(b)];
    if (isNaN(x) && isNaN(y)) return sign * a.localeCompare(b, "en", { numeric: true });
    return isNaN(x) - isNaN(y) || sign * (x - y);
  }

  // A third click goes back to the order of the graph.
  function sortBy(index) {
    const first = index >= table.words;
    [column, descending] = column !== index ? [index, first] : descending === first ? [index, !first] : [null, false];
    draw();
  }

  function heading(text, index) {
    const sort = column !== index ? "none" : descending ? "descending" : "ascending";
    const attributes = { class: index < table.words ? "word" : "", "aria-sort": sort, onclick: () => sortBy(index) };
    return element("th", attributes, element("button", {}, text));
  }

  function row(index, indented) {
    const cells = table.rows[index].map((text, place) =>
      element("td", place < table.words ? { class: place === 1 && STATUSES.includes(text) ? `word ${text}` : "word", title: text } : {}, text));
    if (indented) cells[0].style.paddingLeft = `${8 + 14 * table.depths[index]}px`;
    return element("tr", {}, cells);
  }

  function draw() {
    const query = byId("search").value.trim().toLowerCase();
    const matches = (index) => table.rows[index].slice(0, table.words || undefined).some((text) => text.toLowerCase().includes(query));
    const found = [...table.rows.keys()].filter(matches);
    if (column !== null) found.sort(order);
    const shown = found.slice(0, limit).map((index) => row(index, table.depths && column === null && !query));
    byId("table").tHead.replaceChildren(element("tr", {}, table.headings.map(heading)));
    byId("table").tBodies[0].replaceWith(element("tbody", {}, shown));
    byId("count").textContent = `${shown.length} of ${table.rows.length} rows`;
    byId("more").hidden = shown.length === found.length;
  }

  byId("search").oninput = draw;
  byId("more").onclick = () => { limit = Infinity; draw(); };
  choices("views", Object.keys(data.tables), (name) => {
    [table, column, limit] = [data.tables[name], null, FIRST_ROWS];
    draw();
  });
})();
