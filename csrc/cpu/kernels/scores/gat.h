/// \file
/// \brief GAT: `act(w_src . x_j + w_dst . x_i + w_edge . e)`.
#pragma once

#include "../score.h"

namespace gatlab::cpu::GATLAB_ISA {

/// The saved score is the activation's input.
///
/// The first two terms belong to nodes, so an edge only adds two numbers per head. Backward mirrors
/// that: the edges' gradients are summed per node first, and only then multiplied with a row.
class GatScore : public ScoreDefaults {
 public:
  using ScoreDefaults::ScoreDefaults;

  static constexpr bool kPreparesNodes = true;

  static Needs needs(const AttentionInputs& inputs, int heads) {
    return {nullptr, {inputs.node_dim / heads, inputs.node_dim / heads, inputs.edge_dim / heads}};
  }

  void prepare_nodes(Index first, int count) const {
    write_terms(c.job.source_terms, w_src, c.keys, first, count, c.num_sources);
    write_terms(c.job.destination_terms, w_dst, c.queries, first, count, c.num_destinations);
  }

  void score(const Group& group, Span span) const {
    const Index heads = c.heads;
    const float* const of_query = c.job.destination_terms + span.node * heads;
    const float* const of_edges = c.edge ? c.batch_numbers : nullptr;
    span.for_batches([&](Batch batch) {
      if (of_edges) c.edge_shape.dots(c.batch_numbers, batch.count, w_edge, c.edge_rows(batch));
      float* const scores = c.scores + group.entry(batch.begin);
      for (int e = 0; e < batch.count; ++e) {
        const Index k = batch.begin + e;
        if (k + 2 * kLookAhead < c.num_edges) prefetch(source_term(k + 2 * kLookAhead));
        const float* const of_key = source_term(k);
        for (Index head = 0, i = e * heads; head < heads; head += kLanes, i += kLanes) {
          const Vec z = load(of_key + head) + load(of_query + head);
          store(scores + i, of_edges ? z + load(of_edges + i) : z);
        }
      }
    });
  }

  Vec logit(Vec score) const { return c.activation.value(score); }
  Vec logit_slope(Vec score) const { return c.activation.slope(score); }

  void destination_gradient(const Group& group, Span span, float* grad_query,
                            float* grad_weights) const {
    float* const totals = c.head_values;
    group.for_heads(
        [&](int head, int) { store(totals + head, group.sum(c.grad_scores, span, head)); });
    const float *const x_i = c.queries[span.node], *const w = w_dst;
    float* const grad_w = grad_weights + c.shape.sum_size();
    c.shape.for_slots([=](Slot at) {
      store(grad_query + at.sum, load(w + at.start) * totals[at.head]);
      store(grad_w + at.sum, fma(load(x_i + at.start), totals[at.head], load(grad_w + at.sum)));
    });
    if (c.edge) edge_gradient(group, span, grad_w + c.shape.sum_size());
  }

  void source_gradient(Span span, float* grad_source, float* grad_weights) const {
    float* const totals = c.head_values;
    const int heads = c.heads;
    span.for_batches([&](Batch batch) {
      const Outgoing edges(c, batch);
      const float *const *const g = edges.destination_rows(c.upstream), *const *terms = edges.terms;
      c.shape.sum_edges(
          batch.count,
          [=](Vec& sum, int e, Slot at) {
            sum = fma(terms[e][at.head], load(g[e] + at.output_start), sum);
          },
          [=](Vec sum, Slot at) { batch.add(grad_source + at.sum, sum); });
      for (int head = 0; head < heads; head += kLanes) {
        Vec total = 0.0f;
        for (int e = 0; e < batch.count; ++e) total = total + load(terms[e] + heads + head);
        batch.add(totals + head, total);
      }
    });
    const float *const x_j = c.keys[span.node], *const w = w_src;
    c.shape.for_slots([=](Slot at) {
      const Vec total = totals[at.head];
      store(grad_source + at.sum, fma(load(w + at.start), total, load(grad_source + at.sum)));
      store(grad_weights + at.sum, fma(load(x_j + at.start), total, load(grad_weights + at.sum)));
    });
  }

 private:
  const float* source_term(Index k) const { return c.job.source_terms + c.sources[k] * c.heads; }

  // `terms[node, head] = w . x[node]`, for those of these nodes that are below `end`.
  void write_terms(float* terms, const float* w, const RowReader& x, Index first, int count,
                   Index end) const {
    if (first >= end) return;
    if (first + count > end) count = static_cast<int>(end - first);
    c.shape.dots(c.batch_numbers, count, w, x.gather(count, [=](int i) { return first + i; }));
    copy(terms + first * c.heads, c.batch_numbers, Index{count} * c.heads);
  }

  void edge_gradient(const Group& group, Span span, float* grad_w) const {
    const int heads = c.heads;
    const float* const w = w_edge;
    span.for_batches([&](Batch batch) {
      const float* const grad_z = c.grad_scores + group.entry(batch.begin);
      const float* const* const features = c.edge_rows(batch);
      c.write_edge_gradients(batch, [&](float* const* grad_e) {
        c.edge_shape.sum_edges(
            batch.count,
            [=](Vec& sum, int e, Slot at) {
              const Vec upstream = grad_z[e * heads + at.head];
              store(grad_e[e] + at.start, upstream * load(w + at.start));
              sum = fma(upstream, finite_or_zero(load(features[e] + at.start)), sum);
            },
            [=](Vec sum, Slot at) { store(grad_w + at.sum, load(grad_w + at.sum) + sum); });
      });
    });
  }

  const float* const w_src = c.learned(0);
  const float* const w_dst = c.learned(1);
  const float* const w_edge = c.edge ? c.learned(2) : nullptr;
};

}  // namespace gatlab::cpu::GATLAB_ISA
