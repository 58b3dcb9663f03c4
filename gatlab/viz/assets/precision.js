// The precision flags as switches, over a sweep's results.

function mount(root, data) {
  const distinct = (pick) => [...new Set(data.results.map(pick))];
  const degrees = distinct((r) => r.degree);
  const first = data.results.find((r) => r.setting.dtype === "bfloat16") ?? data.results[0];
  const state = { ...first.setting, upstream: first.upstream };
  const [switches, verdict] = [html("div", { class: "controls" }), html("p", { class: "verdict", role: "status" })];
  const [panels, table] = [html("div", { class: "panels" }), html("div", { class: "scroll" })];

  // The flags do nothing in fp32, and GATv2 has one for all gradients.
  const flags = () => state.dtype === "float32" || (state.op === "gat_v2" && state.flags === "weights") ? "none" : state.flags;
  const is = (setting, wanted) => ["op", "dtype", "flags", "deterministic"].every((key) => setting[key] === wanted[key]);
  const resultsOf = (setting) => data.results.filter((r) => is(r.setting, setting) && r.upstream === state.upstream);

  const SWITCHES = [
    { name: "high_precision_wgrad", op: "gat", on: () => flags() !== "none", set: (on) => ({ flags: on ? "weights" : "none" }) },
    { name: "high_precision_dgrad", op: "gat", on: () => flags() === "all", set: (on) => ({ flags: on ? "all" : "weights" }) },
    { name: "high_precision_grad", op: "gat_v2", on: () => flags() === "all", set: (on) => ({ flags: on ? "all" : "none" }) },
    { name: "deterministic", on: () => state.deterministic, set: (on) => ({ deterministic: on }) },
  ].map((entry) => {
    const box = html("input", { type: "checkbox", onchange: () => show(entry.set(box.checked)) });
    return { ...entry, box, label: html("label", { class: "field" }, box, html("code", {}, entry.name)) };
  });

  function summary(chosen, results) {
    if (!results.length) return "The sweep did not run this setting.";
    const last = results.at(-1), worst = Math.max(...last.error);
    const size = worst >= 0.001 ? `${Number((100 * worst).toPrecision(2))}%` : worst.toExponential(0);
    const spread = Math.max(...last.spread), cost = data.costs.find((c) => is(c.setting, chosen));
    return [
      `At ${plural(last.degree, "edge")} per source, the worst gradient is off by `, html("b", {}, size),
      `: that of the ${data.gradients[last.error.indexOf(worst)]}. `,
      spread ? `Runs differ by up to ${spread.toExponential(0)}. ` : "Every run gave the same bits. ",
      cost && `A step takes ${cost.step_ms.toFixed(1)} ms and ${Math.round(cost.peak_bytes / 2 ** 20).toLocaleString("en")} MiB on ${data.costWorkload}.`];
  }

  function show(change) {
    Object.assign(state, change);
    for (const { op, box, label, on } of SWITCHES) {
      label.hidden = op !== undefined && op !== state.op;
      box.disabled = op !== undefined && state.dtype === "float32";
      box.checked = on();
    }
    const chosen = { ...state, flags: flags() }, results = resultsOf(chosen);
    const byDefault = resultsOf({ ...state, flags: "none", deterministic: false });
    fill(verdict, summary(chosen, results));
    fill(panels, data.gradients.map((name, g) => {
      const points = (list) => list.map((r) => [r.degree, r.error[g]]);
      return html("div", {}, html("h3", {}, name[0].toUpperCase() + name.slice(1)), errorChart(name, degrees, points(results), points(byDefault)));
    }));
    fill(table, html("table", {},
      html("thead", {}, html("tr", {}, ["edges per source", ...data.gradients].map((name) => html("th", {}, name)))),
      html("tbody", {}, results.map((r) => html("tr", {},
        html("td", {}, r.degree.toLocaleString("en")), r.error.map((error) => html("td", {}, error.toExponential(2))))))));
  }

  function picker(label, key, values, names = {}) {
    return choice(label, values.map((value) => names[value] ?? value), values.indexOf(state[key]), (i) => show({ [key]: values[i] }));
  }

  fill(root,
    html("div", { class: "controls" },
      picker("Operation", "op", distinct((r) => r.setting.op), { gat: "GAT", gat_v2: "GATv2" }),
      picker("Features", "dtype", distinct((r) => r.setting.dtype), { float32: "fp32", float16: "fp16", bfloat16: "bf16" }),
      picker("Output's gradient", "upstream", distinct((r) => r.upstream), { ones: "all ones", normal: "random" })),
    fill(switches, SWITCHES.map((entry) => entry.label)), verdict, panels,
    html("p", { class: "note" }, "Each gradient's relative error against fp64. Solid: these switches. Dashed: all off. In the red band it is off by over 10%."),
    html("details", {}, html("summary", {}, "The numbers"), table),
    html("p", { class: "note" }, data.provenance));
  show({});
}
