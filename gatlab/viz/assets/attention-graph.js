// The attention explorer's node-link view.

const SIDE = 440;
// Paul Tol's light scheme, made for colour-blind readers and for dark text on top.
const CLASS_COLORS = ["#99ddff", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#77aadd", "#bbcc33", "#dddddd"];

/** Maps from node id to point for each side, the discs' radius and the picture's height. */
function arrange(layer, { sources, destinations }, roomForNames) {
  const place = (ids, points) => new Map(ids.map((id, i) => [id, points[i]]));
  if (layer.bipartite) {
    const most = Math.max(sources.length, destinations.length, 1);
    const height = Math.min(Math.max(44 * most, 160), Math.max(SIDE, 15 * most));
    const side = (ids, x) => place(ids, column(ids.length, x, height - 22).map((p) => plus(p, [0, 22])));
    const radius = Math.min(14, (0.42 * (height - 22)) / most);
    return { from: side(sources, 120), to: side(destinations, SIDE - 120), radius, height };
  }
  const angle = (i) => (2 * Math.PI * (i - 0.5)) / (sources.length - 1) + 0.5;
  const points = layer.whole ? layer.points : sources.map((_, i) => (i ? [Math.sin(angle(i)), Math.cos(angle(i))] : [0, 0]));
  const radius = Math.max(5, Math.min(17, (roomForNames && layer.whole ? 50 : 64) / Math.sqrt(sources.length)));
  const margin = layer.whole ? 2.2 * radius + 8 : 62;
  const scale = SIDE / 2 - margin;
  const height = 2 * (scale * Math.max(0.3, ...points.map((p) => Math.abs(p[1]))) + margin);
  const from = place(sources, points.map(([x, y]) => [SIDE / 2 + scale * x, height / 2 - scale * y]));
  return { from, to: from, radius, height };
}

function drawGraph(canvas, state, view, nodes) {
  const { layer, node } = state;
  const longest = Math.max(0, ...view.sources.map((id) => textWidth(nodes.source(id), 10)),
    ...view.destinations.map((id) => textWidth(nodes.destination(id), 10)));
  const { from, to, radius, height } = arrange(layer, view, longest > 27);
  const fontSize = Math.min(1.05 * radius, 13, (17.5 * radius) / (longest || 1));
  const inside = fontSize >= 8.5;

  const own = view.links.filter((link) => link.dst === node);
  const full = fullWeight(own[0]?.weight ?? 0, own.length);
  const heard = new Set(own.map((link) => link.src));
  const faintest = view.links.length > 300 ? 0.08 : view.links.length > 60 ? 0.2 : 0.4;

  const avoid = []; // loops and the chosen node's arrows, which labels should not cover
  const edge = (link) => {
    const chosen = link.dst === node;
    const width = chosen ? 0.7 + (Math.min(0.55 * radius, 7) * link.weight) / full : 0.5 + 3 * Math.min(link.weight, 1);
    const attributes = {
      class: chosen ? "edge chosen" : "edge", "data-pair": pairKey(link), "data-node": link.dst,
      opacity: chosen ? null : (faintest + 0.3 * Math.min(link.weight, 1)).toFixed(2),
    };
    const [a, b] = [from.get(link.src), to.get(link.dst)];
    if (a !== b && chosen) avoid.push(plus(a, towards(a, b), radius + 8), plus(b, towards(b, a), radius + 8));
    if (a !== b) return arrow(a, b, radius, width, layer.bipartite ? 0 : 0.07, attributes);
    const others = view.links.filter((other) => other.dst === link.dst && other !== link);
    const side = freeSide(a, others.map((other) => from.get(other.src)));
    avoid.push(plus(a, side, 1.8 * radius));
    return loop(a, radius, Math.min(width, 5), side, (chosen ? 1.5 : 1) * radius + 9, attributes);
  };
  const disc = (id, [x, y], isDestination) => {
    const name = isDestination ? nodes.destination(id) : nodes.source(id);
    const color = nodes.color(id, isDestination);
    const isSource = !(layer.bipartite && isDestination);
    const outward = isDestination ? 1 : -1;
    return svg("g", {
      class: ["node", isDestination && id === node && "chosen", isSource && heard.has(id) && "heard", color && "classed"]
        .filter(Boolean).join(" "),
      "data-node": isDestination ? id : null, "data-pair": isSource && `${id}>${node}`,
    },
    svg("title", {}, name),
    svg("circle", { cx: x, cy: y, r: radius, style: color && `fill: ${color}` }),
    inside && svg("text", { class: "middle inside", x, y, "font-size": fontSize }, name),
    !inside && layer.bipartite && svg("text",
      { class: isDestination ? null : "end", x: x + outward * (radius + 4), y, "font-size": 11 }, clip(name, 11, 112 - radius)));
  };

  const named = new Set([node, ...heard, ...(view.sources.length <= 30 ? view.sources : [])]);
  const labels = inside || layer.bipartite ? [] : [...named].map((id) => ({ point: from.get(id), text: shorten(nodes.source(id), 18) }));
  canvas.setAttribute("viewBox", `0 0 ${SIDE} ${height}`);
  fill(canvas,
    view.links.filter((link) => link.dst !== node).map(edge), [...own].reverse().map(edge),
    layer.bipartite && [
      svg("text", { class: "axis middle", x: 120, y: 8 }, "sources"),
      svg("text", { class: "axis middle", x: SIDE - 120, y: 8 }, "destinations"),
      [...from].map(([id, point]) => disc(id, point, false)),
    ],
    [...to].map(([id, point]) => disc(id, point, true)),
    placeLabels(labels, [...from.values()], radius, [SIDE, height], avoid));
}
