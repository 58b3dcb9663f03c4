// Who reads and who writes: rows of memory as boxes, and the workers between them as discs.

const LANE = { width: 440, left: 70, input: 16, worker: 100, output: 184 };

/**
 * `reads` and `writes` are [input, worker, key] and [worker, output, key]. Each of `inputs`,
 * `workers` and `outputs` is {name, ids, prefix}, where the prefix makes a key of an id.
 */
function lanes(name, title, note, { inputs, workers, outputs, reads, writes }) {
  const pitch = (LANE.width - LANE.left) / Math.max(inputs.ids.length, outputs.ids.length, 1);
  const half = Math.min(13, 0.45 * pitch);
  const x = (lane, id) => LANE.left + ((LANE.width - LANE.left) * (id + 0.5)) / lane.ids.length;
  const writers = (id) => new Set(writes.filter((write) => write[1] === id).map((write) => write[0])).size;
  const item = (lane, y, shape, clash = () => false) => [
    svg("text", { class: "axis", x: 0, y }, lane.name),
    lane.ids.map((id) => svg("g", { class: clash(id) ? "node clash" : "node", "data-keys": `${lane.prefix}${id}` },
      shape(x(lane, id), y), svg("text", { class: "middle", x: x(lane, id), y, "font-size": half }, `${id}`))),
  ];
  const box = (cx, cy) => svg("rect", { x: cx - half, y: cy - half, width: 2 * half, height: 2 * half, rx: 2 });
  const disc = (cx, cy) => svg("circle", { cx, cy, r: half });
  // From the bottom of one to the top of the other, so that a flat arrow crosses no neighbour.
  const link = (a, b, key, kind) => arrow(plus(a, [0, half]), plus(b, [(a[0] - b[0]) / 30, -half]), 0, 1.4, 0, { class: `edge ${kind}`, "data-keys": key });
  return html("div", { "data-lanes": name }, html("h3", {}, `${title} `, html("span", { class: "note" }, note)),
    svg("svg", { viewBox: `0 0 ${LANE.width} 220`, role: "img", "aria-label": `${title}: ${note}` },
      reads.map(([a, b, key]) => link([x(inputs, a), LANE.input], [x(workers, b), LANE.worker], key, "read")),
      writes.map(([a, b, key]) => link([x(workers, a), LANE.worker], [x(outputs, b), LANE.output], key, writers(b) > 1 ? "clash" : "")),
      item(inputs, LANE.input, box), item(workers, LANE.worker, disc), item(outputs, LANE.output, box, (id) => writers(id) > 1),
      svg("text", { class: "axis", x: 0, y: 210 }, "writers"),
      outputs.ids.map((id) => svg("text",
        { class: writers(id) > 1 ? "middle writers clash" : "middle writers", x: x(outputs, id), y: 210, "font-size": 13 }, `${writers(id)}`))));
}

const bySource = (csc, name) => ({ name, ids: csc.sources, prefix: "s" });
const byDestination = (csc, name) => ({ name, ids: csc.destinations, prefix: "d" });

function forwardLanes(csc) {
  return lanes("forward", "Gather over CSC", "a worker per destination", {
    inputs: bySource(csc, "x"), workers: byDestination(csc, "worker"), outputs: byDestination(csc, "out"),
    reads: csc.edges.map((e) => [csc.src[e], csc.dst[e], `e${e}`]),
    writes: csc.destinations.map((i) => [i, i, `d${i}`]),
  });
}

function backwardLanes(csc) {
  const [inputs, outputs] = [byDestination(csc, "grad_out"), bySource(csc, "grad_x")];
  const alongEdges = csc.edges.map((e) => [csc.dst[e], csc.src[e], `e${e}`]);
  return [
    lanes("scatter", "Scatter over CSC", "a worker per destination", {
      inputs, workers: byDestination(csc, "worker"), outputs,
      reads: csc.destinations.map((i) => [i, i, `d${i}`]), writes: alongEdges,
    }),
    lanes("gather", "Gather over reverse CSC", "a worker per source", {
      inputs, workers: bySource(csc, "worker"), outputs,
      reads: alongEdges, writes: csc.sources.map((j) => [j, j, `s${j}`]),
    }),
  ];
}
