(() => {
  const FIRST_MODELS = 12, FIRST_MESSAGES = 2;
  const code = (finding) => element("code", { class: finding.fails ? "failed" : "" }, finding.code);
  const line = (tag, cells) => element("tr", {}, cells.map((cell, place) => element(tag, { class: place ? "" : "word" }, cell)));

  function open(index) {
    const model = data.models[index], findings = data.findings.filter((finding) => finding.models.includes(index));
    const modules = element("table", {}, line("th", ["Top modules", "Params", "MACs", "FLOPs"]), model.modules.map((cells) => line("td", cells)));
    const totals = model.totals.filter(([, text]) => text !== "-").map(([label, text]) => element("div", {}, element("dt", {}, label), element("dd", {}, text)));
    reveal(
      element("h2", {}, `${model.name}: `, element("span", { class: model.colour }, model.outcome)),
      element("p", { class: "quiet" }, model.inputs),
      element("dl", { class: "totals" }, totals),
      ...findings.map((finding) => element("p", { class: "finding" }, code(finding), " ", finding.message)),
      model.modules.length ? element("div", { class: "scroll" }, modules) : "",
    );
  }

  let opener = null;
  function close() {
    byId("detail").hidden = true;
    opener?.focus();
  }

  function reveal(...content) {
    if (!byId("detail").contains(document.activeElement)) opener = document.activeElement;
    byId("detail").replaceChildren(element("button", { class: "close", onclick: close }, "Close"), ...content);
    byId("detail").hidden = false;
    byId("detail").focus({ preventScroll: true });
    byId("detail").scrollIntoView({ block: "nearest" });
  }

  const link = (index) => element("button", { class: "link", onclick: () => open(index) }, data.models[index].name);

  // Models that lie on one spot of the chart.
  function offer(indices) {
    if (indices.length === 1) return open(indices[0]);
    reveal(element("h2", {}, `${indices.length} models lie here`), element("p", {}, indices.map(link)));
  }

  // The models of a finding that match the query.
  function matching(finding, query) {
    const named = finding.models.filter((index) => isFound(query, data.models[index].name));
    return { ...finding, models: isFound(query, `${finding.code} ${finding.message}`) ? finding.models : named };
  }

  function listed({ message, models, fails }) {
    const shown = fails ? models : models.slice(0, FIRST_MODELS);
    const more = models.length > shown.length ? ` and ${models.length - shown.length} more` : "";
    return [element("p", {}, message), element("p", {}, shown.map(link), more)];
  }

  // Findings of one code mostly differ only in their names and figures, so all but the first few are folded.
  // A cause of failure is never folded.
  function grouped(findings) {
    const count = new Set(findings.flatMap((finding) => finding.models)).size;
    const isShown = (finding, place) => finding.fails || place < FIRST_MESSAGES, rest = findings.filter((...each) => !isShown(...each));
    const folded = rest.length ? element("details", {}, element("summary", {}, `${rest.length} more like these`), rest.flatMap(listed)) : "";
    const heading = element("p", {}, code(findings.find((finding) => finding.fails) ?? findings[0]), ` in ${count} ${count === 1 ? "model" : "models"}`);
    return element("div", { class: "finding" }, heading, findings.filter(isShown).flatMap(listed), folded);
  }

  function drawFindings() {
    const found = data.findings.map((finding) => matching(finding, queryOf("find"))).filter((finding) => finding.models.length);
    const groups = [...new Set(found.map((finding) => finding.code))].map((each) => grouped(found.filter((finding) => finding.code === each)));
    byId("findings").replaceChildren(...(groups.length ? groups : [element("p", { class: "quiet" }, "None.")]));
    oneTabStop(byId("findings"));
  }

  const dots = data.models.flatMap((model, index) => (model.params && model.macs ? [{
    x: model.params, y: model.macs, radius: 6, kind: `${model.colour} link`, index, badness: model.badness,
    name: middle(model.name.replace(/\.onnx$/, ""), 28),
    tip: `${model.name}: ${scaled(model.params)} parameters, ${model.complete ? "" : "≥ "}${scaled(model.macs)} MACs`,
  }] : []));
  dots.sort((a, b) => a.badness - b.badness); // The worst is drawn last, and so lies on top of those that it overlaps.
  chart("plot", { x: { log: true, text: scaled, title: "Parameters" }, y: { log: true, text: scaled, title: "MACs" }, height: 360, dots, onDots: (hit) => offer(hit.map((dot) => dot.index)) });
  onRow = open;
  addEventListener("keydown", (event) => event.key === "Escape" && !event.target.value && !byId("detail").hidden && close());
  byId("find").oninput = drawFindings;
  drawFindings();
})();
