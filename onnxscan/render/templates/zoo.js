(() => {
  const FIRST_MODELS = 12;
  const code = (text) => element("code", { class: data.failing.includes(text) ? "failed" : "" }, text);
  const line = (tag, cells) => element("tr", {}, cells.map((cell, place) => element(tag, { class: place ? "" : "word" }, cell)));

  function open(index) {
    const model = data.models[index], findings = data.findings.filter((finding) => finding.models.includes(index));
    const modules = element("table", {}, line("th", ["Top modules", "Params", "MACs", "FLOPs"]), model.modules.map((cells) => line("td", cells)));
    byId("detail").replaceChildren(
      element("h2", {}, `${model.name}: `, element("span", { class: model.status }, model.status.replace("_", " "))),
      element("p", { class: "quiet" }, model.inputs),
      ...findings.map((finding) => element("p", { class: "finding" }, code(finding.code), " ", finding.message)),
      model.modules.length ? element("div", { class: "scroll" }, modules) : "",
    );
    byId("detail").hidden = false;
    byId("detail").focus({ preventScroll: true });
    byId("detail").scrollIntoView({ block: "nearest" });
  }

  function listed(finding, query) {
    const named = finding.models.filter((index) => searchable(data.models[index].name).includes(query));
    const models = searchable(`${finding.code} ${finding.message}`).includes(query) ? finding.models : named;
    if (!models.length) return [];
    const links = models.slice(0, FIRST_MODELS).map((index) => element("button", { class: "link", onclick: () => open(index) }, data.models[index].name));
    const more = models.length > FIRST_MODELS ? ` and ${models.length - FIRST_MODELS} more` : "";
    return [element("div", { class: "finding" }, element("p", {}, code(finding.code), " ", finding.message), element("p", {}, links, more))];
  }

  function drawFindings() {
    const found = data.findings.flatMap((finding) => listed(finding, queryOf("find")));
    byId("findings").replaceChildren(...(found.length ? found : [element("p", { class: "quiet" }, "None.")]));
    oneTabStop(byId("findings"));
  }

  const dots = data.models.flatMap((model, index) => (model.params && model.macs ? [{
    x: model.params, y: model.macs, radius: 6, kind: `${model.status} link`, onclick: () => open(index),
    name: middle(model.name.replace(/\.onnx$/, ""), 28),
    tip: `${model.name}: ${scaled(model.params)} parameters, ${model.complete ? "" : "≥ "}${scaled(model.macs)} MACs`,
  }] : []));
  chart("plot", { x: { log: true, text: scaled, title: "Parameters" }, y: { log: true, text: scaled, title: "MACs" }, height: 360, dots });
  onRow = open;
  byId("find").oninput = drawFindings;
  drawFindings();
})();
