// The attention explorer's data. Arrays over edges are in CSC order.

function decode(text, Type) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Type(bytes.buffer);
}

class Layer {
  constructor(layer, graph) {
    Object.assign(this, graph, layer);
    for (const name of ["offsets", "indices", "edgeIds"]) this[name] = decode(graph[name], Int32Array);
    this.decoded = [];
  }

  /** One head's logits if the layer has them, and otherwise its weights, for a destination. */
  stored(step, head, node) {
    const values = (this.decoded[step] ??= decode(this.values[step], Float32Array));
    const start = head * this.indices.length;
    return Array.from(values.subarray(start + this.offsets[node], start + this.offsets[node + 1]));
  }

  /** The edges into a node, each with its weight and, given logits, the steps that lead to it. */
  incoming(step, head, node) {
    const edges = range(this.offsets[node], this.offsets[node + 1])
      .map((k) => ({ id: this.edgeIds[k], src: this.indices[k], dst: node, weight: 0 }));
    if (head === null) {
      for (const each of range(0, this.heads)) {
        this.incoming(step, each, node).edges.forEach((edge, i) => { edges[i].weight += edge.weight / this.heads; });
      }
      return { edges };
    }
    const values = this.stored(step, head, node);
    if (!this.hasLogits) return { edges: edges.map((edge, i) => ({ ...edge, weight: values[i] })) };
    const largest = values.reduce((a, b) => Math.max(a, b), -Infinity);
    const powers = values.map((logit) => Math.exp(logit - largest));
    const sum = powers.reduce((a, b) => a + b, 0);
    edges.forEach((edge, i) => Object.assign(edge, { logit: values[i], power: powers[i], weight: powers[i] / sum }));
    return { edges, largest, sum };
  }

  /** The same with duplicate edges added up, strongest first. */
  links(step, head, node) {
    const bySource = new Map();
    for (const { src, weight } of this.incoming(step, head, node).edges) {
      const link = bySource.get(src) ?? { src, dst: node, weight: 0, copies: 0 };
      bySource.set(src, { ...link, weight: link.weight + weight, copies: link.copies + 1 });
    }
    return [...bySource.values()].sort((a, b) => b.weight - a.weight);
  }
}

const MOST_SOURCES = 24;

/** What the graph and the matrix show: everything, or the chosen node and its strongest sources. */
function scene({ layer, step, head, node }) {
  let [sources, destinations] = [range(0, layer.numSources), range(0, layer.numDestinations)];
  let hidden = 0;
  if (!layer.whole) {
    const links = layer.links(step, head, node);
    hidden = Math.max(links.length - MOST_SOURCES, 0);
    sources = links.slice(0, MOST_SOURCES).map((link) => link.src).sort((a, b) => a - b);
    if (!layer.bipartite) sources = [node, ...sources.filter((other) => other !== node)];
    destinations = layer.bipartite ? [node] : sources;
  } else if (layer.bipartite) {
    const used = new Set(layer.indices);
    hidden = sources.length - used.size;
    sources = sources.filter((source) => used.has(source));
  }
  const shown = new Set(sources);
  const links = destinations.flatMap((dst) => layer.links(step, head, dst).filter((link) => shown.has(link.src)));
  return { sources, destinations, links, hidden };
}

/** The weight that gets a full bar and the thickest arrow. It seldom changes as a node trains. */
const fullWeight = (strongest, count) => Math.max(strongest, Math.min(1, 2.5 / count));

const pairKey = (link) => `${link.src}>${link.dst}`;

function decimal(value) {
  const size = Math.abs(value);
  const text = size >= 1e5 || (size > 0 && size < 0.0005) ? value.toExponential(1) : value.toFixed(3);
  return text.replace(/^-/, "−");
}
