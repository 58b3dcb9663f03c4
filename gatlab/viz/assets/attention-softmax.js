// One destination's softmax, worked out as a table.

const MOST_ROWS = 200;

function drawSoftmax(panel, { layer, step, head, node }, nodes) {
  const { edges, largest, sum } = layer.incoming(step, head, node);
  const worked = sum !== undefined;
  const group = nodes.group(node, true);
  const heading = html("h3", {}, worked ? "Softmax into " : "Weights into ",
    html("bdi", { "data-value": "node" }, shorten(nodes.destination(node), 80)),
    html("span", { class: "note" }, ` ${group ? `${shorten(group, 40)}, ` : ""}${plural(edges.length, "edge")}`));
  if (!edges.length) return fill(panel, heading, html("p", {}, "No edge leads here, so the weighted sum is zero."));

  // Rows stay in edge order, so that they hold still while the head or the step changes.
  const ranked = [...edges].sort((a, b) => b.weight - a.weight);
  const [shown, rest] = edges.length > MOST_ROWS ? [ranked.slice(0, MOST_ROWS), ranked.slice(MOST_ROWS)] : [edges, []];
  const total = (some, name) => some.reduce((a, edge) => a + edge[name], 0);
  const number = (name, value) => html("td", { "data-value": name }, decimal(value));
  const full = fullWeight(ranked[0].weight, edges.length);
  const percent = (weight) => `${((100 * weight) / full).toFixed(1)}%`;
  const source = ({ src }) => {
    const color = nodes.color(src, false);
    const name = nodes.source(src);
    return html(layer.bipartite ? "span" : "button",
      { class: "source", "data-node": layer.bipartite ? null : src, title: [name, nodes.group(src, false)].filter(Boolean).join(": ") },
      color && html("span", { class: "swatch", style: `background: ${color}` }), html("bdi", {}, name),
      !layer.bipartite && src === node && html("span", { class: "note" }, " self"));
  };
  const row = (edge) => html("tr", { "data-pair": pairKey(edge), "data-edge": edge.id },
    html("td", {}, source(edge)),
    worked && [number("logit", edge.logit), number("power", edge.power)], number("weight", edge.weight),
    html("td", { class: "bar" }, html("div", {},
      html("i", { style: `width: ${percent(edge.weight)}` }), html("b", { style: `left: ${percent(1 / edges.length)}` }))));
  const sums = (name, some) => html("tr", {}, html("th", {}, name),
    worked && [html("td"), number("power", total(some, "power"))], number("weight", total(some, "weight")), html("td"));
  const title = (name, formula) => html("th", {}, name, html("div", { class: "note" }, formula));

  const [best] = ranked;
  const example = worked
    ? html("p", {}, "Source ", html("bdi", {}, shorten(nodes.source(best.src), 24)), " has the largest logit, ",
      html("span", { class: "equation" }, `m = ${decimal(largest)}`), ", and gets ",
      html("span", { class: "equation" }, `${decimal(best.power)} / ${decimal(sum)} = `, html("strong", {}, decimal(best.weight)), "."))
    : html("p", { class: "note" }, layer.hasLogits
      ? "Each head has a softmax of its own. Choose one to see it worked out."
      : "These weights came without their logits.");
  fill(panel, heading, example,
    html("div", { class: "scroll" }, html("table", {},
      html("thead", {}, html("tr", {}, title("source", "j"),
        worked && [title("logit", "z"), title("exponential", "exp(z − m)")],
        title("weight", worked ? "exp / sum" : head === null ? "mean of heads" : "as given"), html("th"))),
      html("tbody", {}, shown.map(row), rest.length > 0 && sums(`${rest.length.toLocaleString("en")} weaker`, rest)),
      html("tfoot", {}, sums("sum", edges)))),
    html("p", { class: "note" }, `The mark on each bar is a plain mean's 1/${edges.length}.`,
      worked && " Subtracting m changes no weight, and keeps exp from overflowing."));
}
