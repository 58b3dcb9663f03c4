/// \file
/// \brief The Transformer's score: `weight * q_i . (k_j + e) / sqrt(F) + bias`.
#pragma once

#include <math.h>

#include "../score.h"

namespace gatlab::cpu::GATLAB_ISA {

/// An edge sends `v_j + e`, so every pass fetches two rows per edge where GAT fetches one.
class DotProductScore : public ScoreDefaults {
 public:
  using ScoreDefaults::ScoreDefaults;

  static constexpr bool kValueIsKey = false;
  static constexpr bool kAttentionAfterDropout = false;

  static Needs needs(const AttentionInputs& inputs, int /*heads*/) {
    if (inputs.value == nullptr) return {"cpu attention: the dot product needs values"};
    if (inputs.edge != nullptr && inputs.edge_dim != inputs.node_dim) {
      return {"cpu attention: expected the dot product's edge_dim to equal node_dim"};
    }
    return {};
  }

  const float* const* messages(Batch batch, bool is_cached) const {
    return plus_edges(c.source_rows(c.values, batch, is_cached), batch);
  }

  void score(const Group& group, Span span) const {
    const float *const bias = c.job.inputs.score_bias, *const weight = c.job.inputs.score_weight;
    const float* const q_i = c.queries[span.node];
    span.for_batches([&](Batch batch) {
      float* const scores = c.scores + group.entry(batch.begin);
      write_products(scores, batch, q_i, keys_of(batch));
      if (weight) for_entries(batch, [=](Index i, Index place) { scores[i] *= weight[place]; });
      if (bias) for_entries(batch, [=](Index i, Index place) { scores[i] += bias[place]; });
    });
  }

  /// Multiplies Context::grad_scores by the edges' `weight`, for the pass by source too.
  void destination_gradient(const Group& group, Span span, float* grad_query,
                            float* /*grad_weights*/) const {
    const AttentionGradients& out = c.job.gradients;
    const float* const q_i = c.queries[span.node];
    const int heads = c.heads;
    const float factor = scale;
    span.for_batches([&](Batch batch) {
      const float* const* const keys = keys_of(batch);
      float* const grad = c.grad_scores + group.entry(batch.begin);
      if (out.score_bias)
        for_entries(batch, [&](Index i, Index to) { out.score_bias[to] = grad[i]; });
      if (out.score_weight) {
        write_products(c.batch_numbers, batch, q_i, keys);
        for_entries(batch, [&](Index i, Index place) {
          out.score_weight[place] = grad[i] * c.batch_numbers[i];
          grad[i] *= c.job.inputs.score_weight[place];
        });
      }
      c.shape.sum_edges(
          batch.count,
          [=](Vec& sum, int e, Slot at) {
            sum = fma(grad[e * heads + at.head], load(keys[e] + at.start), sum);
          },
          [=](Vec sum, Slot at) { batch.add(grad_query + at.sum, sum * factor); });
      if (c.edge) edge_gradient(batch, q_i, c.upstream[span.node], group.entry(batch.begin));
    });
  }

  void source_gradient(Span span, float* grad_key, float* /*grad_weights*/) const {
    float* const grad_value = grad_key + c.shape.sum_size();
    const int heads = c.heads;
    const float factor = scale;
    span.for_batches([&](Batch batch) {
      const Outgoing edges(c, batch);
      const float* const* const g = edges.destination_rows(c.upstream);
      const float *const *const q = edges.destination_rows(c.queries), *const *terms = edges.terms;
      c.shape.sum_edges<Sums>(
          batch.count,
          [=](Sums& sums, int e, Slot at) {
            sums.first = fma(terms[e][heads + at.head], load(q[e] + at.start), sums.first);
            sums.second = fma(terms[e][at.head], load(g[e] + at.output_start), sums.second);
          },
          [=](const Sums& sums, Slot at) {
            batch.add(grad_key + at.sum, sums.first * factor);
            batch.add(grad_value + at.sum, sums.second);
          });
    });
  }

 private:
  const float* const* keys_of(Batch batch) const {
    return plus_edges(c.source_rows(c.keys, batch, /*is_cached=*/false), batch);
  }

  const float* const* plus_edges(const float* const* rows, Batch batch) const {
    return c.with_edges(rows, batch, [](Vec row, Vec edge) { return row + edge; });
  }

  /// `q_i . key / sqrt(F)` for each edge and head.
  void write_products(float* to, Batch batch, const float* q_i, const float* const* keys) const {
    c.shape.dots(to, batch.count, q_i, keys);
    for (int i = 0; i < batch.count * c.heads; i += kLanes) store(to + i, load(to + i) * scale);
  }

  /// Calls `body(entry, place)` for a batch's edges and heads. `place` is in an `[H, num_edges]`
  /// buffer by CSC position.
  template <typename Body>
  void for_entries(Batch batch, Body body) const {
    for (Index head = 0; head < c.heads; ++head) {
      for (int e = 0; e < batch.count; ++e)
        body(e * c.heads + head, head * c.num_edges + batch.begin + e);
    }
  }

  /// An edge's features are a part of its key, and a part of its message.
  void edge_gradient(Batch batch, const float* q_i, const float* g_i, Index entry) const {
    const float factor = scale;
    c.write_edge_gradients(batch, [&](float* const* rows) {
      for (int e = 0; e < batch.count; ++e, entry += c.heads) {
        const float *const grad = c.grad_scores + entry, *const weight = c.weights + entry;
        c.shape.for_slots([=, row = rows[e]](Slot at) {
          const Vec as_key = load(q_i + at.start) * (grad[at.head] * factor);
          store(row + at.start, fma(weight[at.head], load(g_i + at.output_start), as_key));
        });
      }
    });
  }

  const float scale = c.job.options.norm_by_dim ? 1 / sqrtf(static_cast<float>(c.shape.width)) : 1;
};

}  // namespace gatlab::cpu::GATLAB_ISA
