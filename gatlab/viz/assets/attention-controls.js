// The attention explorer's slider through training, and its search for a node.

function scrubber(labels, start, onPick) {
  let timer = null;
  const readout = html("output", { "data-value": "step" });
  const slider = html("input", {
    type: "range", min: 0, max: labels.length - 1, value: start, "aria-label": "Training",
    oninput: () => { stop(); go(slider.valueAsNumber); },
  });
  const button = html("button", { type: "button", class: "play", onclick: () => (timer ? stop() : play()) }, "Play");
  const show = (step) => {
    slider.value = step;
    slider.setAttribute("aria-valuetext", labels[step]);
    fill(readout, labels[step]);
  };
  const go = (step) => { show(step); onPick(step); };
  function stop() {
    clearInterval(timer);
    timer = null;
    fill(button, "Play");
  }
  function play() {
    if (slider.valueAsNumber === labels.length - 1) go(0);
    fill(button, "Pause");
    timer = setInterval(() => {
      go(slider.valueAsNumber + 1);
      if (slider.valueAsNumber === labels.length - 1) stop();
    }, Math.min(700, 6000 / labels.length));
  }
  show(start);
  return html("div", { class: "field" }, html("span", {}, "Training"), button, slider, readout);
}

/** `names()` gives the current destinations' names. Enter takes the first match. */
function nodeSearch(names, onPick) {
  const results = html("div", { class: "choice matches", "aria-live": "polite" });
  const take = (id) => { input.value = ""; fill(results); input.focus(); onPick(id); };
  const find = () => {
    const wanted = input.value.trim().toLowerCase();
    if (!wanted) return fill(results);
    const all = names();
    const found = range(0, all.length).filter((id) => all[id].toLowerCase().includes(wanted));
    // Shortest first puts an exact match ahead of the names that contain it.
    found.sort((a, b) => all[a].length - all[b].length || (all[b] === input.value) - (all[a] === input.value));
    fill(results, found.slice(0, 6).map((id) => html("button", { type: "button", onclick: () => take(id) }, shorten(all[id], 24))),
      (found.length === 0 || found.length > 6) && html("span", { class: "note" },
        found.length ? `and ${(found.length - 6).toLocaleString("en")} more` : "No destination has that name."));
  };
  const input = html("input", {
    type: "search", placeholder: "name", size: 10, "aria-label": "Find a node", oninput: find,
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      results.querySelector("button")?.click();
    },
  });
  return [html("label", { class: "field" }, html("span", {}, "Find"), input), results];
}
