// The CSC explorer: a walk and its step choose a frame, and pointing at something overrides it.

function mount(root, data) {
  const csc = new Csc(data);
  const [graph, matrix] = [graphView(csc), matrixView(csc)];
  const panel = (name, note, view) => html("div", {}, html("h3", {}, `${name} `, html("span", { class: "note" }, note)), view);
  const walks = [
    { name: "Point", steps: [csc.pointAt(csc.bipartite ? [`d${csc.node}`] : [`d${csc.node}`, `s${csc.node}`])] },
    { name: "Convert", steps: conversionSteps(csc) },
    { name: "Forward", steps: forwardSteps(csc), lanes: forwardLanes(csc) },
    { name: "Backward", steps: backwardSteps(csc), lanes: backwardLanes(csc) },
  ];
  let [walk, step] = [walks[0], 0];

  const story = html("div", { class: "story", "aria-live": "polite" });
  const counter = html("output");
  const lanesPanel = html("div", { class: "lanes" });
  const hint = html("span", { class: "note" }, "Point at a node, an edge or a cell, or reach it with Tab and the arrow keys. Click to keep it.");
  const slider = html("input", { type: "range", min: 0, "aria-label": "Step", oninput: () => go(slider.valueAsNumber) });
  const stepper = html("div", { class: "field" },
    html("button", { type: "button", onclick: () => go(step - 1) }, "Back"),
    html("button", { type: "button", onclick: () => go(step + 1) }, "Next"), slider, counter);

  function show({ marks = new Map(), text }) {
    for (const element of root.querySelectorAll("[data-keys]")) {
      const tone = element.dataset.keys.split(" ").map((key) => marks.get(key)).find(Boolean);
      if (tone) element.dataset.tone = tone;
      else delete element.dataset.tone;
    }
    root.classList.toggle("marking", marks.size > 0);
    fill(story, text);
  }

  function go(wanted) {
    step = Math.max(0, Math.min(wanted, walk.steps.length - 1));
    Object.assign(slider, { max: walk.steps.length - 1, value: step });
    fill(counter, `${step + 1} of ${walk.steps.length}`);
    const frame = walk.steps[step];
    for (const cell of root.querySelectorAll(".cell")) {
      cell.classList.toggle("blank", frame.blank?.(cell.parentNode.dataset.array, Number(cell.dataset.index)) ?? false);
    }
    show(frame);
  }

  function begin(index) {
    walk = walks[index];
    [stepper.hidden, hint.hidden] = [index === 0, index !== 0];
    fill(lanesPanel, walk.lanes);
    go(0);
  }

  const frameAt = (event) => {
    const keys = event.target.closest("[data-keys]:not(.blank)")?.dataset.keys;
    return keys ? csc.pointAt(keys.split(" ")) : walk.steps[step];
  };
  const point = (event) => show(frameAt(event));
  const rest = () => show(walk.steps[step]);
  const keep = (event) => { if (walk === walks[0]) walk.steps[0] = frameAt(event); };
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    keep(event);
  };
  fill(root,
    csc.note && html("p", { class: "note" }, csc.note),
    html("div", { class: "controls" }, choice("View", walks.map((each) => each.name), 0, begin), stepper, hint),
    story,
    html("div", { class: "views", onpointerover: point, onfocusin: point, onpointerleave: rest, onfocusout: rest, onclick: keep, onkeydown },
      lanesPanel,
      html("div", { class: "pictures" },
        panel("Graph", "source → destination", graph), panel("Adjacency matrix", "CSC lists its columns", matrix)),
      arraysView(csc)));
  begin(0);
}
