// Paper cannot scroll. The columns that do not fit beside the names follow in further tables, which repeat the names.
(() => {
  const PAPER = 640; // Pixels of a portrait page, inside its margins.
  const cellsOf = (table) => [...table.rows].map((row) => [...row.cells]);

  function groupsOf(widths, pinned) {
    const names = widths.slice(0, pinned).reduce((sum, width) => sum + width, 0), groups = [];
    let used = Infinity;
    for (let column = pinned; column < widths.length; column++) {
      if (used + widths[column] > PAPER) {
        groups.push([]);
        used = names;
      }
      groups.at(-1).push(column);
      used += widths[column];
    }
    return groups;
  }

  function keepOnly(table, columns, pinned) {
    for (const cells of cellsOf(table)) cells.forEach((cell, column) => cell.classList.toggle("elsewhere", column >= pinned && !columns.includes(column)));
    return table;
  }

  function prepare() {
    const table = byId("table"), pinned = showAllRows();
    byId("printed").replaceChildren();
    for (const cell of table.querySelectorAll(".elsewhere")) cell.classList.remove("elsewhere");
    table.classList.add("measured");
    const [first = [], ...others] = groupsOf(cellsOf(table)[0].map((cell) => cell.offsetWidth), pinned);
    table.classList.remove("measured");
    for (const columns of others) {
      const copy = table.cloneNode(true);
      copy.removeAttribute("id");
      byId("printed").append(keepOnly(copy, columns, pinned));
    }
    keepOnly(table, first, pinned);
  }

  addEventListener("beforeprint", prepare);
  matchMedia("print").addEventListener("change", (event) => event.matches && prepare());
})();
