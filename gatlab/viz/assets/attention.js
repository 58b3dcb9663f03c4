// The attention explorer: one state, and three views that are drawn from it.

function describeNodes({ names, destinationNames, classNames, classes }) {
  const source = (id) => names?.[id] ?? `${id}`;
  // Classes belong to the nodes that `names` names.
  const classOf = (id, isDestination) => (isDestination && destinationNames ? -1 : classes?.[id] ?? -1);
  return {
    source,
    destination: (id) => destinationNames?.[id] ?? source(id),
    group: (...node) => classNames[classOf(...node)],
    color: (...node) => (classNames.length <= CLASS_COLORS.length ? CLASS_COLORS[classOf(...node)] : undefined),
  };
}

function scopeNote({ layer }, { hidden }) {
  if (layer.whole) return hidden ? `Not drawn: ${plural(hidden, "source")} without an edge.` : "";
  const size = `${plural(Math.max(layer.numSources, layer.numDestinations), "node")}, ${plural(layer.indices.length, "edge")}`;
  const part = hidden ? `the strongest ${MOST_SOURCES} of its ${plural(MOST_SOURCES + hidden, "source")}` : "its sources";
  return `This graph is too large to draw (${size}), so you see one node and ${part}, with only the edges between them. Find another by name, or click a neighbour.`;
}

function mount(root, data) {
  const layers = data.layers.map((layer) => new Layer(layer, data.graphs[layer.graph]));
  const nodes = describeNodes(data);
  const state = { layer: layers[0], head: 0, step: data.steps.length - 1, node: data.node };
  let view;

  const onkeydown = (event) => {
    const count = state.layer.numDestinations;
    const move = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    update({ node: (state.node + move + count) % count });
  };
  const picture = (name) => svg("svg",
    { class: name, tabindex: 0, role: "application", "aria-label": `Attention ${name}. Arrow keys choose the node.`, onkeydown });
  const [graph, matrix] = [picture("graph"), picture("matrix")];
  const softmax = html("div", { class: "softmax" });
  const scope = html("p", { class: "scope" });
  const readout = html("p", { class: "note readout", "aria-live": "polite" });
  const heads = html("div");

  function point(pair) {
    const link = view.links.find((each) => pairKey(each) === pair);
    for (const element of root.querySelectorAll(".lit")) element.classList.remove("lit");
    if (pair) for (const element of root.querySelectorAll(`[data-pair="${pair}"]`)) element.classList.add("lit");
    const name = (text) => html("bdi", {}, shorten(text, 30));
    fill(readout, link
      ? [name(nodes.destination(link.dst)), ` gives ${decimal(link.weight)} of its attention to `, name(nodes.source(link.src)),
        link.copies > 1 ? `, over ${link.copies} edges.` : "."]
      : "Click a node or a row, or use the arrow keys. Point at an edge to find it in every view.");
  }

  function update(change) {
    const focusWasInTable = softmax.contains(root.getRootNode().activeElement);
    Object.assign(state, change);
    const { layer } = state;
    if (state.node >= layer.numDestinations) state.node = 0;
    if ("layer" in change) {
      if (state.head >= layer.heads || layer.heads === 1) state.head = 0;
      const options = [...range(0, layer.heads).map(String), ...(layer.heads > 1 ? ["mean"] : [])];
      fill(heads, choice("Head", options, state.head ?? layer.heads, (i) => update({ head: i < layer.heads ? i : null })));
    }
    view = scene(state);
    fill(scope, scopeNote(state, view));
    drawGraph(graph, state, view, nodes);
    drawMatrix(matrix, state, view, nodes);
    drawSoftmax(softmax, state, nodes);
    point();
    if (focusWasInTable) (softmax.querySelector("button") ?? graph).focus({ preventScroll: true });
  }

  const pointAt = (event) => point(event.target.closest("[data-pair]")?.dataset.pair);
  const onclick = (event) => {
    const id = event.target.closest("[data-node]")?.dataset.node;
    if (id !== undefined) update({ node: Number(id) });
  };
  const legend = data.classNames.length <= CLASS_COLORS.length && data.classNames.map((name, i) =>
    html("span", {}, html("span", { class: "swatch", style: `background: ${CLASS_COLORS[i]}` }), shorten(name, 24)));
  fill(root,
    html("div", { class: "controls" },
      layers.length > 1 && choice("Layer", layers.map((layer) => layer.name), 0, (i) => update({ layer: layers[i] })),
      heads,
      data.steps.length > 1 && scrubber(data.steps, state.step, (step) => update({ step })),
      nodeSearch(() => range(0, state.layer.numDestinations).map(nodes.destination), (node) => update({ node }))),
    scope,
    html("div", { class: "views", onclick, onpointerover: pointAt, onfocusin: pointAt, onpointerleave: () => point() },
      html("div", {}, html("h3", {}, "Graph ", html("span", { class: "note" }, "source → destination; thicker is more")),
        graph, html("div", { class: "legend note" }, legend)),
      softmax,
      html("div", {}, html("h3", {}, "Matrix ", html("span", { class: "note" }, "a row is one node's attention")), matrix)),
    readout);
  update({ layer: layers[0] });
}
