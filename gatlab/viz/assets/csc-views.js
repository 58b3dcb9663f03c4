// The CSC explorer's graph, matrix and arrays. Each is built once, and then only recoloured.

/** Makes a view one tab stop, with the arrow keys moving between its items. */
function navigable(view) {
  const items = [...view.querySelectorAll("[aria-label][data-keys]")];
  items.forEach((item, i) => item.setAttribute("tabindex", i ? -1 : 0));
  view.addEventListener("keydown", (event) => {
    const move = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    items.at((items.indexOf(event.target) + move) % items.length).focus();
  });
  return view;
}

function graphView(csc) {
  const width = 380;
  const most = Math.max(csc.sources.length, csc.destinations.length);
  const height = csc.bipartite ? Math.max(280, 22 * most) : 300;
  const radius = most > 10 ? 10 : 14;
  const side = (ids, x) => column(ids.length, x, height - 22).map((point) => plus(point, [0, 22]));
  const from = csc.points?.map(([x, y]) => [width / 2 + 108 * x, height / 2 - 108 * y]) ?? side(csc.sources, 110);
  const to = csc.bipartite ? side(csc.destinations, width - 110) : from;

  const loopSide = (point) => turn(towards([width / 2, height / 2], point));
  const loops = csc.edges.map((e) => from[csc.src[e]]).filter((point, e) => point === to[csc.dst[e]]);
  const edge = (e) => {
    const [a, b] = [from[csc.src[e]], to[csc.dst[e]]];
    const copy = csc.edges.filter((f) => f < e && csc.src[f] === csc.src[e] && csc.dst[f] === csc.dst[e]).length;
    const spread = Math.log2(1 + copy); // many duplicates must still fit
    const attributes = { class: "edge", "data-keys": `e${e}` };
    return a === b
      ? loop(a, radius, 1.6, loopSide(a), 26 + 10 * spread, attributes)
      : arrow(a, b, radius, 1.6, (csc.bipartite ? 0 : 0.07) + 0.11 * spread, attributes);
  };
  const disc = ([x, y], id, keys) => svg("g", { class: "node", "data-keys": keys, role: "button", "aria-label": `node ${id}` },
    svg("circle", { cx: x, cy: y, r: radius }), svg("text", { class: "middle", x, y, "font-size": radius }, `${id}`));
  const names = (points, all) => points.map((point, id) => ({ point, text: clip(all[id], 12, 90), id }))
    .filter(({ id }) => all[id] !== `${id}`);
  const beside = (outward) => ({ point: [x, y], text }) =>
    svg("text", { class: outward < 0 && "end", x: x + outward * (radius + 4), y, "font-size": 12 }, text);
  return navigable(svg("svg", { class: "graph", viewBox: `0 0 ${width} ${height}` },
    csc.edges.map(edge),
    csc.bipartite ? [
      svg("text", { class: "axis middle", x: 110, y: 8 }, "sources"),
      svg("text", { class: "axis middle", x: width - 110, y: 8 }, "destinations"),
      from.map((point, j) => disc(point, j, `s${j}`)), to.map((point, i) => disc(point, i, `d${i}`)),
      names(from, csc.sourceNames).map(beside(-1)), names(to, csc.destinationNames).map(beside(1)),
    ] : [
      from.map((point, id) => disc(point, id, `d${id} s${id}`)),
      placeLabels(names(from, csc.sourceNames), from, radius, [width, height], loops.map((p) => plus(p, loopSide(p), 2 * radius))),
    ]));
}

function matrixView(csc) {
  const cell = Math.min(40, 256 / Math.max(csc.sources.length, csc.destinations.length));
  const [width, height] = [cell * csc.destinations.length, cell * csc.sources.length];
  const [left, top] = [(340 - width) / 2 + 20, 42];
  const box = (x, y, w, h, text, attributes) => svg("g", attributes,
    svg("rect", { x, y, width: w, height: h }),
    svg("text", { class: "middle", x: x + w / 2, y: y + h / 2, "font-size": Math.min(14, 0.65 * cell) }, text));
  const entry = (j, i) => {
    const edges = csc.into(i).filter((e) => csc.src[e] === j);
    return box(left + i * cell, top + j * cell, cell, cell, edges.length ? `${edges.length}` : "", edges.length
      ? { class: "entry full", "data-keys": edges.map((e) => `e${e}`).join(" "), role: "button", "aria-label": `${j} to ${i}` }
      : { class: "entry" });
  };
  return navigable(svg("svg", { class: "matrix", viewBox: `0 0 340 ${Math.max(top + height + 2, 100)}` },
    svg("text", { class: "axis middle", x: left + width / 2, y: 8 }, "destination"),
    svg("text", { class: "axis middle", transform: `translate(${left - 38},${top + height / 2}) rotate(-90)` }, "source"),
    csc.destinations.map((i) => box(left + i * cell, top - 22, cell, 20, `${i}`, { class: "header", "data-keys": `d${i}` })),
    csc.sources.map((j) => box(left - 24, top + j * cell, 22, cell, `${j}`, { class: "header", "data-keys": `s${j}` })),
    csc.destinations.map((i) => csc.sources.map((j) => entry(j, i)))));
}

function arraysView(csc) {
  /** `starts` are the positions at which a node's slice begins. */
  const cells = (name, values, key, starts = []) => navigable(html("div", { class: "array", "data-array": name },
    code(name), values.map((value, k) => html("span", {
      class: starts.includes(k) ? "cell start" : "cell", "data-keys": key(k), "data-index": k,
      role: "button", "aria-label": `${name}[${k}] = ${value}`,
    }, `${value}`))));
  const scale = (name, count) => html("div", { class: "array scale" },
    html("span", {}, name), range(0, count).map((k) => html("span", {}, `${k}`)));
  const block = (name, note, ...rows) => html("div", {},
    html("h3", {}, `${name} `, html("span", { class: "note" }, note)), html("div", { class: "scroll" }, html("div", { class: "rows" }, rows)));
  const count = csc.edges.length;
  const inCsc = (k) => `e${csc.edgeIds[k]}`;
  const longest = Math.max(count, csc.offsets.length, csc.reverseOffsets.length);
  return html("div", { class: "arrays", style: `--cells: ${longest}` },
    block("Edge list", "in your order",
      scale("edge id", count), cells("source", csc.src, (e) => `e${e}`), cells("destination", csc.dst, (e) => `e${e}`)),
    block("CSC", "the same edges, grouped by destination",
      scale("destination", csc.destinations.length), cells("offsets", csc.offsets, (i) => `o${i}`),
      scale("position", count), cells("indices", csc.indices, inCsc, csc.offsets),
      cells("map_csc_to_coo", csc.edgeIds, inCsc, csc.offsets)),
    block("Reverse CSC", "grouped by source",
      scale("source", csc.sources.length), cells("csc_rev_offsets", csc.reverseOffsets, (j) => `r${j}`),
      scale("position", count), cells("map_rev_to_coo", csc.reverseIds, (k) => `e${csc.reverseIds[k]}`, csc.reverseOffsets)));
}
