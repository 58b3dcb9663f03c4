// The attention explorer's matrix: a row for each destination, a column for each source.

// The square root spreads out the small weights of large neighbourhoods. The scale shows it.
const shade = (weight) => 0.06 + 0.94 * Math.sqrt(Math.min(weight, 1));

function drawMatrix(canvas, { node }, { sources, destinations, links }, nodes) {
  const size = Math.max(8.5, Math.min(12, 300 / Math.max(sources.length, destinations.length, 1)));
  const widest = (names) => Math.min(84, Math.max(0, ...names.map((name) => textWidth(name, size))));
  const left = 26 + widest(destinations.map(nodes.destination));
  const cell = Math.min(52, (SIDE - left - 3) / Math.max(sources.length, destinations.length, 1));
  const upright = widest(sources.map(nodes.source)) < cell - 6;
  const top = 24 + (upright ? size : widest(sources.map(nodes.source)));
  const [width, height] = [cell * sources.length, cell * destinations.length];
  const x = new Map(sources.map((id, i) => [id, left + i * cell]));
  const y = new Map(destinations.map((id, i) => [id, top + i * cell]));
  const allNamed = cell >= size;

  const rowName = (id) => svg("text",
    { class: "end", x: left - 4, y: y.get(id) + cell / 2, "font-size": size, "data-node": id },
    clip(nodes.destination(id), size, 84));
  const columnName = (id) => svg("text", {
    class: upright ? "middle" : null, "font-size": size, "data-pair": `${id}>${node}`,
    transform: `translate(${x.get(id) + cell / 2},${top - (upright ? 9 : 4)}) rotate(${upright ? 0 : -90})`,
  }, clip(nodes.source(id), size, 84));
  // Where there is no room for every name, the chosen node's strongest sources get theirs.
  const named = [];
  for (const id of allNamed ? sources : links.filter((link) => link.dst === node).map((link) => link.src)) {
    if (allNamed || named.every((other) => Math.abs(x.get(other) - x.get(id)) > size)) named.push(id);
  }
  const square = (link) => svg("g", { class: "square", "data-pair": pairKey(link), "data-node": link.dst },
    svg("rect", { x: x.get(link.src), y: y.get(link.dst), width: cell, height: cell, "fill-opacity": shade(link.weight) }),
    cell >= 30 && svg("text", {
      class: link.weight > 0.55 ? "middle strong" : "middle", "font-size": cell >= 40 ? 13 : 11,
      x: x.get(link.src) + cell / 2, y: y.get(link.dst) + cell / 2,
    }, link.weight.toFixed(2)));

  const bottom = Math.max(top + height, 76) + 12;
  const scale = [0.01, 0.1, 0.25, 0.5, 1].map((weight, i) => svg("g", { class: "square" },
    svg("rect", { x: left + 46 + 52 * i, y: bottom, width: 13, height: 13, "fill-opacity": shade(weight) }),
    svg("text", { class: "axis", x: left + 62 + 52 * i, y: bottom + 7 }, `${weight}`)));
  canvas.setAttribute("viewBox", `0 0 ${SIDE} ${bottom + 16}`);
  fill(canvas,
    svg("text", { class: "axis middle", x: left + width / 2, y: 8 }, "source"),
    svg("text", { class: "axis middle", transform: `translate(8,${top + height / 2}) rotate(-90)` }, "destination"),
    destinations.map((id) => svg("rect",
      { class: allNamed ? "row ruled" : "row", x: left, y: y.get(id), width, height: cell, "data-node": id })),
    svg("rect", { class: "ruled", x: left, y: top, width, height, fill: "none" }),
    links.map(square), (allNamed ? destinations : [node]).map(rowName), named.map(columnName),
    y.has(node) && svg("rect", { class: "outline", x: left, y: y.get(node), width, height: cell }),
    svg("text", { class: "axis", x: left, y: bottom + 7 }, "weight"), scale);
}
