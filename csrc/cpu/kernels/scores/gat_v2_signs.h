/// \file
/// \brief GATv2 for projected edges, with its gradients from EdgeProjection::signs.
///
/// With two slopes, `act(z) = slope * z`, and the slope depends on the sign of `z` alone. With
/// `t = grad_logit * slope`, each of `x_j`, `x_i` and `e` gets `w * t`, and `w` gets
///
/// \code{.unparsed}
/// t * z = t * x_j + t * x_i + t * e
/// \endcode
///
/// Each of those terms can be multiplied after `t` has been summed over the edges. So backward
/// never needs `z`, and projects no edge again.
#pragma once

#include "../context.h"

namespace gatlab::cpu::GATLAB_ISA {

class GatV2Signs {
 public:
  GatV2Signs(const Context& context, const float* w) : c(context), weights_(w) {}

  /// Whether the call has a buffer for them, and an activation that they suffice for.
  explicit operator bool() const { return signs_ != nullptr; }

  void score(const Group& group, Span span) const {
    const float *const x_i = c.queries[span.node], *const w = weights_;
    const TwoSlopes slopes = *c.activation.as_two_slopes();
    const Index step = row_bytes_;
    span.for_batches([&](Batch batch) {
      const float* const* const x_j = c.source_rows(c.keys, batch, /*is_cached=*/false);
      const float* const* const features = c.edge_rows(batch);
      std::uint8_t* const signs = of(batch.begin);
      c.shape.sum_heads(c.scores + group.entry(batch.begin), batch.count, [=](int e, Slot at) {
        const Vec z = load(x_j[e] + at.start) + load(x_i + at.start) + load(features[e] + at.start);
        const Vec term = load(w + at.start) * slopes.value(z);
        signs[e * step + byte_of(at)] = positive_lanes(z);
        return term;
      });
    });
  }

  void destination_gradient(const Group& group, Span span, float* grad_query,
                            float* grad_weights) const {
    const float *const x_i = c.queries[span.node], *const w = weights_;
    const TwoSlopes slopes = *c.activation.as_two_slopes();
    const Index heads = c.heads, step = row_bytes_;
    span.for_batches([&](Batch batch) {
      for (int e = 0; e < batch.count; ++e) c.prefetch_unprojected(batch.begin + e);
      const std::uint8_t* const signs = of(batch.begin);
      const float* const grad_logits = c.grad_scores + group.entry(batch.begin);
      c.write_edge_gradients(batch, [&](float* const* rows) {
        c.shape.sum_edges(
            batch.count,
            [=](Vec& sum, int e, Slot at) {
              const Vec slope = if_set(signs[e * step + byte_of(at)], slopes.above, slopes.below);
              const Vec t = slope * grad_logits[e * heads + at.head];
              store(rows[e] + at.start, t);  // `finish_edges` multiplies by w
              sum = sum + t;
            },
            [=](Vec sum, Slot at) {
              batch.add(grad_query + at.sum, sum * load(w + at.start));
              store(grad_weights + at.sum,
                    fma(sum, load(x_i + at.start), load(grad_weights + at.sum)));
            });
      });
    });
  }

  /// The projection has summed `t` times each given feature. That yields both its own gradient and
  /// the term `t * e`.
  void finish_edges(float* grad_weights) const {
    const float* const w = weights_;
    c.projector.for_features([&](int feature, const float* weight) {
      float* const sums = c.projector.sums_of(feature);
      c.shape.for_slots([=](Slot at) {
        const Vec sum = load(sums + at.sum);
        store(grad_weights + at.sum,
              fma(sum, load(weight + at.start), load(grad_weights + at.sum)));
        store(sums + at.sum, sum * load(w + at.start));
      });
    });
  }

  void source_gradient(Span span, float* grad_source, float* grad_weights) const {
    const float *const x_j = c.keys[span.node], *const w = weights_;
    const TwoSlopes slopes = *c.activation.as_two_slopes();
    const int heads = c.heads;
    span.for_batches([&](Batch batch) {
      const Outgoing edges(c, batch);
      const float *const *const g = edges.destination_rows(c.upstream), *const *terms = edges.terms;
      const std::uint8_t* signs[kBatchEdges];
      for (int e = 0; e < batch.count; ++e) signs[e] = of(edges.position(e));
      c.shape.sum_edges<Sums>(
          batch.count,
          [=, &signs](Sums& sums, int e, Slot at) {
            const Vec slope = if_set(signs[e][byte_of(at)], slopes.above, slopes.below);
            sums.t = fma(terms[e][heads + at.head], slope, sums.t);
            sums.as_value = fma(terms[e][at.head], load(g[e] + at.output_start), sums.as_value);
          },
          [=](const Sums& sums, Slot at) {
            batch.add(grad_source + at.sum, fma(sums.t, load(w + at.start), sums.as_value));
            store(grad_weights + at.sum,
                  fma(sums.t, load(x_j + at.start), load(grad_weights + at.sum)));
          });
    });
  }

 private:
  struct Sums {
    Vec t, as_value;
  };

  /// The bytes of the edge at a CSC position: one for each vector of its row.
  std::uint8_t* of(Index position) const { return signs_ + position * row_bytes_; }
  static Index byte_of(Slot at) { return static_cast<unsigned>(at.sum) / kLanes; }

  const Context& c;
  const Index row_bytes_ = c.shape.sum_size() / kLanes;
  const float* const weights_;
  std::uint8_t* const signs_ = c.activation.as_two_slopes() ? c.job.edge_projection.signs : nullptr;
};

}  // namespace gatlab::cpu::GATLAB_ISA
