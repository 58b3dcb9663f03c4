/// \file
/// \brief GATv2: `w . act(x_j + x_i + e)`.
#pragma once

#include "../score.h"

namespace gatlab::cpu::GATLAB_ISA {

/// The vector `z = x_j + x_i + e` is what cuDNN stores per edge. Here it lives in a register, and
/// each of the three passes adds it up again: that is cheaper than one trip to memory.
class GatV2Score : public ScoreDefaults {
 public:
  using ScoreDefaults::ScoreDefaults;

  static constexpr bool kScoreReadsValues = true;

  static Needs needs(const AttentionInputs& inputs, int heads) {
    if (inputs.edge != nullptr && inputs.edge_dim != inputs.node_dim) {
      return {"cpu attention: expected GATv2's edge_dim to equal node_dim"};
    }
    return {nullptr, {inputs.node_dim / heads}};
  }

  void score(const Group& group, Span span) const {
    const float *const x_i = c.queries[span.node], *const w = weights;
    specialised([&](auto act, auto with_edges) {
      span.for_batches([&](Batch batch) {
        const float* const* const x_j = c.source_rows(c.keys, batch, /*is_cached=*/false);
        const float* const* const features = c.edge_rows(batch);
        c.shape.sum_heads(c.scores + group.entry(batch.begin), batch.count, [=](int e, Slot at) {
          return load(w + at.start) * act.value(z(x_j[e], x_i, with_edges, features, e, at));
        });
      });
    });
  }

  void destination_gradient(const Group& group, Span span, float* grad_query,
                            float* grad_weights) const {
    const float *const x_i = c.queries[span.node], *const w = weights;
    const int heads = c.heads;
    specialised([&](auto act, auto with_edges) {
      span.for_batches([&](Batch batch) {
        const float* const* const x_j = c.source_rows(c.keys, batch, !group.is_chunk());
        const float* const* const features = c.edge_rows(batch);
        const float* const grad_logits = c.grad_scores + group.entry(batch.begin);
        c.write_edge_gradients(batch, [&](float* const* grad_e) {
          c.shape.sum_edges<Sums>(
              batch.count,
              [=](Sums& sums, int e, Slot at) {
                const Vec input = z(x_j[e], x_i, with_edges, features, e, at);
                const Vec upstream = grad_logits[e * heads + at.head], slope = act.slope(input);
                Vec activated = act.value(input);
                if (with_edges) {
                  activated = finite_or_zero(activated);
                  store(grad_e[e] + at.start, upstream * slope * load(w + at.start));
                }
                sums.first = fma(upstream, slope, sums.first);
                sums.second = fma(upstream, activated, sums.second);
              },
              [=](const Sums& sums, Slot at) {
                batch.add(grad_query + at.sum, sums.first * load(w + at.start));
                store(grad_weights + at.sum, load(grad_weights + at.sum) + sums.second);
              });
        });
      });
    });
  }

  void source_gradient(Span span, float* grad_source, float* /*grad_weights*/) const {
    const float *const x_j = c.keys[span.node], *const w = weights;
    const int heads = c.heads;
    specialised([&](auto act, auto with_edges) {
      span.for_batches([&](Batch batch) {
        const Outgoing edges(c, batch);
        const float* const* const g = edges.destination_rows(c.upstream);
        const float* const* const x_i = edges.destination_rows(c.queries);
        const float *const *const features = edges.edge_rows(), *const *terms = edges.terms;
        c.shape.sum_edges<Sums>(
            batch.count,
            [=](Sums& sums, int e, Slot at) {
              // First its gradient as a key, and second as a value.
              const Vec slope = act.slope(z(x_j, x_i[e], with_edges, features, e, at));
              sums.first = fma(terms[e][heads + at.head], slope, sums.first);
              sums.second = fma(terms[e][at.head], load(g[e] + at.output_start), sums.second);
            },
            [=](const Sums& sums, Slot at) {
              batch.add(grad_source + at.sum, fma(sums.first, load(w + at.start), sums.second));
            });
      });
    });
  }

 private:
  /// Calls `body(act, with_edges)`. For the papers' activation both are known when compiling, so
  /// that its loops have no branch.
  template <typename Body>
  void specialised(Body body) const {
    const TwoSlopes* const slopes = c.activation.as_two_slopes();
    if (slopes == nullptr) return body(c.activation, static_cast<bool>(c.edge));
    c.edge ? body(*slopes, std::true_type{}) : body(*slopes, std::false_type{});
  }

  static Vec z(const float* x_j, const float* x_i, bool with_edges, const float* const* features,
               int e, Slot at) {
    const Vec nodes = load(x_j + at.start) + load(x_i + at.start);
    return with_edges ? nodes + load(features[e] + at.start) : nodes;
  }

  const float* const weights = c.learned(0);
};

}  // namespace gatlab::cpu::GATLAB_ISA
