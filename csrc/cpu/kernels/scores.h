/// \file
/// \brief All that differs between GAT and GATv2: an edge's score, and its gradients.
///
/// Both classes have the same members:
///
/// - `score(span)` writes the scores of a destination's edges.
/// - `logit(score)` and `logit_slope(score)` lead from a score into the softmax.
/// - `destination_gradient(span, ...)` spreads the scores' gradients over the destination, the
///   edges and the weights.
/// - `source_gradient(span, ...)` does so for a source, whose span is in the transposed graph.
#pragma once

#include "context.h"

namespace gatlab::cpu::GATLAB_ISA {

/// Calls `body(position, destination)` for a source's edges, and prefetches for those to come.
template <typename Prefetch, typename Body>
void for_outgoing(const Context& c, Span span, Prefetch prefetch_more, Body body) {
  const Indices positions{c.job.transposed.positions, c.job.graph.index_type};
  const Indices destinations{c.job.transposed.destinations, c.job.graph.index_type};
  for (Index k = span.begin; k < span.end; ++k) {
    if (const Index ahead = k + kLookAhead; ahead < c.num_edges) {
      prefetch(c.weight(positions[ahead]));
      c.upstream.prefetch_row(destinations[ahead]);
      prefetch_more(destinations[ahead]);
    }
    body(positions[k], destinations[k]);
  }
}

/// GAT: `act(w_src . x_j + w_dst . x_i + w_edge . e)`. The score is the activation's input.
///
/// The first two terms belong to nodes, so an edge only adds two numbers per head. Backward mirrors
/// that: the edges' gradients are summed per node first, and meet a row of features only then.
class GatScore {
 public:
  explicit GatScore(const Context& context) : c(context) {}

  /// Needs no row per edge, so the weighted sum is the first to fetch them.
  static constexpr bool kReadsSources = false;

  void score_source(Index node) const {
    c.shape.dot(c.job.source_scores + node * c.heads, w_src, c.src[node]);
  }

  void score(Span span) const {
    float *const own = c.head_totals, *const of_edge = c.head_values;
    c.shape.dot(own, w_dst, c.dst[span.node]);
    for (Index k = span.begin; k < span.end; ++k) {
      if (k + 4 * kLookAhead < c.num_edges) prefetch(source_score(k + 4 * kLookAhead));
      if (c.edge) c.edge_shape.dot(of_edge, w_edge, c.edge[c.edge_id(k)]);
      c.shape.for_heads([&](int head, int lanes) {
        const Vec z = load(source_score(k) + head, lanes) + load(own + head, lanes);
        store(c.scores(k) + head, c.edge ? z + load(of_edge + head, lanes) : z, lanes);
      });
    }
  }

  Vec logit(Vec score) const { return c.activation.value(score); }
  Vec logit_slope(Vec score) const { return c.activation.slope(score); }

  void destination_gradient(Span span, float* grad_dst, float* grad_weights) const {
    const Rows grad_edge(c.job.gradients.edge, c.job.gradients.feature_dtype, c.edge_shape);
    fill_zero(c.head_totals, c.heads);
    for (Index k = span.begin; k < span.end; ++k) {
      add_to_totals(c.grad_score(k));
      if (!c.edge) continue;
      fill_zero(c.spare_row, c.edge_shape.size());
      c.edge_shape.add_scaled(c.spare_row, c.grad_score(k), w_edge);
      grad_edge.write(c.edge_id(k), c.spare_row);
      c.edge_shape.add_scaled(grad_weights + 2 * c.shape.size(), c.grad_score(k),
                              c.edge[c.edge_id(k)]);
    }
    c.shape.add_scaled(grad_dst, c.head_totals, w_dst);
    c.shape.add_scaled(grad_weights + c.shape.size(), c.head_totals, c.dst[span.node]);
  }

  void source_gradient(Span span, float* grad_src, float* grad_weights) const {
    fill_zero(c.head_totals, c.heads);
    for_outgoing(
        c, span, [](Index) {},
        [&](Index k, Index destination) {
          c.shape.add_scaled(grad_src, c.weight(k), c.upstream_row(destination));
          add_to_totals(c.grad_score(k));
        });
    c.shape.add_scaled(grad_src, c.head_totals, w_src);
    c.shape.add_scaled(grad_weights, c.head_totals, c.src[span.node]);
  }

 private:
  const float* source_score(Index k) const { return c.job.source_scores + c.sources[k] * c.heads; }

  // Scratch arrays are whole vectors long.
  void add_to_totals(const float* values) const {
    c.shape.for_heads([&](int head, int lanes) {
      store(c.head_totals + head, load(c.head_totals + head) + load(values + head, lanes));
    });
  }

  const Context& c;
  const float* const w_src = c.weight_parts[0][0];
  const float* const w_dst = c.weight_parts[1][0];
  const float* const w_edge = c.weight_parts[2][0];
};

/// GATv2: `w . act(x_j + x_i + e)`. The score is the logit.
///
/// The vector `z = x_j + x_i + e` is what cuDNN stores per edge. Here it lives in a register, and
/// each of the three passes adds it up again: that is cheaper than one trip to memory.
class GatV2Score {
 public:
  explicit GatV2Score(const Context& context) : c(context) {}

  static constexpr bool kReadsSources = true;

  void score(Span span) const {
    const float *const x_i = c.dst[span.node], *const w = weights;
    c.activation.visit([&](auto act) {
      for (Index k = span.begin; k < span.end; ++k) {
        c.prefetch_source(k);
        const Z z{c.src[c.sources[k]], x_i, edge_row(k)};
        c.shape.sum_heads(c.scores(k), [=](Index at) { return load(w + at) * act.value(z(at)); });
      }
    });
  }

  Vec logit(Vec score) const { return score; }
  Vec logit_slope(Vec) const { return 1.0f; }

  void destination_gradient(Span span, float* grad_dst, float* grad_weights) const {
    const Rows grad_edge(c.job.gradients.edge, c.job.gradients.feature_dtype, c.shape);
    const float *const x_i = c.dst[span.node], *const w = weights;
    float* const grad_e = c.spare_row;
    c.activation.visit([&](auto act) {
      for (Index k = span.begin; k < span.end; ++k) {
        c.prefetch_source(k);
        const Z z{c.src[c.sources[k]], x_i, edge_row(k)};
        const float* const grad_logit = c.grad_score(k);
        c.shape.for_vectors([=](int head, Index at) {
          const Vec input = z(at), upstream = grad_logit[head];
          const Vec grad_z = upstream * load(w + at) * act.slope(input);
          store(grad_weights + at, fma(upstream, act.value(input), load(grad_weights + at)));
          store(grad_dst + at, load(grad_dst + at) + grad_z);
          if (z.e) store(grad_e + at, grad_z);
        });
        if (z.e) grad_edge.write(c.edge_id(k), grad_e);
      }
    });
  }

  void source_gradient(Span span, float* grad_src, float* /*grad_weights*/) const {
    const float *const x_j = c.src[span.node], *const w = weights;
    const auto prefetch_destination = [&](Index destination) { c.dst.prefetch_row(destination); };
    c.activation.visit([&](auto act) {
      for_outgoing(c, span, prefetch_destination, [&](Index k, Index destination) {
        const Z z{x_j, c.dst[destination], edge_row(k)};
        const float* const g_i = c.upstream_row(destination);
        const float *const weight = c.weight(k), *const grad_logit = c.grad_score(k);
        c.shape.for_vectors([=](int head, Index at) {
          const Vec as_message = fma(weight[head], load(g_i + at), load(grad_src + at));
          store(grad_src + at, fma(grad_logit[head] * load(w + at), act.slope(z(at)), as_message));
        });
      });
    });
  }

 private:
  struct Z {
    const float *x_j, *x_i, *e;

    Vec operator()(Index at) const {
      const Vec nodes = load(x_j + at) + load(x_i + at);
      return e ? nodes + load(e + at) : nodes;
    }
  };

  const float* edge_row(Index k) const { return c.edge ? c.edge[c.edge_id(k)] : nullptr; }

  const Context& c;
  const float* const weights = c.weight_parts[0][0];
};

/// Calls `body` with the job's score.
template <typename Body>
void with_score(const Context& c, Body body) {
  c.job.variant == Variant::kGat ? body(GatScore(c)) : body(GatV2Score(c));
}

}  // namespace gatlab::cpu::GATLAB_ISA
