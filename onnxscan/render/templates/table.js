// A page sets `onRow` if a row leads somewhere. `showInTable` searches a view for a name.
// `showAllRows` lifts the limit on the rows, and gives the number of pinned columns.
let onRow = null;
const [showInTable, showAllRows] = (() => {
  const FIRST_ROWS = 400;
  const UNITS = { k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, s: 1e3 };
  const COLOURS = new Map([["partial", "partial"], ["regressed", "failed"], ["over budget", "failed"], ["failed", "failed"]]);
  const MARKS = { uncounted: "uncounted", onCpu: "on-cpu", failing: "failing" };
  let table, column = null, sortedBy = null, descending, limit;

  const isText = (index) => table.words.includes(index);

  // A time is in milliseconds.
  function amount(text) {
    const match = text.replaceAll(",", "").match(/(-?[\d.]+) ?([KMGT]iB|[kMGTPEs](?![a-z]))?/);
    return match ? match[1] * (UNITS[match[2]] ?? 1) : NaN;
  }

  // An unknown figure goes last in either direction.
  function order(left, right) {
    const sign = descending ? -1 : 1;
    const [a, b] = [left, right].map((index) => table.rows[index][column]);
    const [x, y] = isText(column) || table.versions?.includes(column) ? [NaN, NaN] : [amount(a), amount(b)];
    if (isNaN(x) && isNaN(y)) return sign * a.localeCompare(b, "en", { numeric: true });
    return isNaN(x) - isNaN(y) || sign * (x - y);
  }

  // A third click goes back to the order of the graph.
  function sortBy(index) {
    const first = !isText(index);
    [column, descending] = column !== index ? [index, first] : descending === first ? [index, !first] : [null, false];
    sortedBy = table.headings[column] ?? null;
    draw();
    byId("scroll").scrollTop = 0;
  }

  // The headings stay while the rows change, so that the one that was pressed keeps the focus.
  function heading(text, index) {
    return element("th", { class: `${isText(index) ? "word" : ""} ${index < table.pinned ? "pinned" : ""}`, onclick: () => sortBy(index) }, element("button", {}, text));
  }

  function withRangeBelow(text) {
    const start = text.search(/\((from|unknown for) /);
    return start > 0 ? [text.slice(0, start), element("small", {}, text.slice(start))] : text;
  }

  function row(index, indented) {
    const kindOf = (text, place) => (place === 0 ? "name" : { Status: COLOURS.get(text), Findings: "list" }[table.headings[place]] ?? "");
    const cells = table.rows[index].map((text, place) => element("td", isText(place) ? { class: `word ${kindOf(text, place)}` } : {}, withRangeBelow(text)));
    cells.slice(0, table.pinned).forEach((cell) => cell.classList.add("pinned"));
    if (indented) cells[0].style.paddingLeft = `${8 + (innerWidth < 600 ? 4 : 14) * table.depths[index]}px`;
    const marks = Object.keys(MARKS).filter((name) => table[name]?.includes(index)).map((name) => MARKS[name]);
    if (!onRow) return element("tr", { class: marks.join(" ").trim() }, cells);
    cells[0].replaceChildren(element("button", { class: "link" }, cells[0].textContent));
    return element("tr", { onclick: () => onRow(index) }, cells);
  }

  // A query that no row shows may be the name of a node inside one.
  function matching(query) {
    const all = [...table.rows.keys()];
    if (query === "cpu" && table.onCpu?.length) return [...table.onCpu];
    const isWord = (text, place) => !table.words.length || isText(place) || !/\d/.test(text);
    const shown = all.filter((index) => isFound(query, table.rows[index].filter(isWord).join(" ")));
    return shown.length ? shown : all.filter((index) => table.nodes?.[index].some((name) => isFound(query, name)));
  }

  function draw() {
    const query = queryOf("search");
    const found = matching(query);
    if (column !== null) found.sort(order);
    const shown = found.slice(0, limit).map((index) => row(index, table.depths && column === null && !query));
    [...byId("table").tHead.rows[0].cells].forEach((cell, index) =>
      cell.setAttribute("aria-sort", column !== index ? "none" : descending ? "descending" : "ascending"));
    byId("table").tBodies[0].replaceWith(element("tbody", {}, shown));
    oneTabStop(byId("table").tBodies[0]);
    const count = query ? `${found.length} of ${table.rows.length} rows match` : `${table.rows.length} rows, ${table.explained}`;
    byId("count").textContent = shown.length < found.length ? `${count}. The first ${shown.length} are shown.` : count;
    byId("more").hidden = shown.length === found.length;
    makeRoomToSnap();
  }

  // The last column is made so wide that it, too, can come to rest beside the names.
  function makeRoomToSnap() {
    if (!table) return; // A phone resizes its window while the page is still loading.
    const frame = byId("scroll"), cells = [...byId("table").tHead.rows[0].cells], last = cells.at(-1);
    const moving = cells.slice(table.pinned);
    last.style.minWidth = "";
    let names = 0;
    cells.slice(0, table.pinned).forEach((cell, column) => {
      for (const row of table.pinned > 1 ? byId("table").rows : []) row.cells[column].style.left = `${names}px`;
      names += cell.offsetWidth;
    });
    const overflow = frame.scrollWidth - frame.clientWidth;
    const rest = moving.map((cell) => cell.offsetLeft - moving[0].offsetLeft).find((offset) => offset >= overflow);
    if (overflow > 0 && rest > overflow) last.style.minWidth = `${last.offsetWidth + rest - overflow}px`;
    frame.style.scrollPaddingLeft = `${names}px`;
  }

  function showAll() {
    limit = Infinity;
    draw();
    return table.pinned;
  }

  addEventListener("resize", makeRoomToSnap);
  byId("search").oninput = draw;
  byId("more").onclick = () => { showAll(); byId("search").focus({ preventScroll: true }); };
  // Following the link would add an entry to the history, which Back would then have to undo first.
  byId("skip").onclick = (event) => { event.preventDefault(); byId("search").focus(); };
  addEventListener("DOMContentLoaded", () => choices("views", Object.keys(data.tables), (name) => {
    [table, limit] = [data.tables[name], FIRST_ROWS];
    column = table.headings.includes(sortedBy) ? table.headings.indexOf(sortedBy) : null;
    byId("table").tHead.replaceChildren(element("tr", {}, table.headings.map(heading)));
    draw();
    byId("scroll").scrollTop = 0;
  }));

  function search(view, name) {
    byId("search").value = name;
    [...byId("views").children].find((button) => button.textContent === view).click();
    byId("search").focus();
  }

  return [search, showAll];
})();
