/// \file
/// \brief GAT's term `w_edge . e` for edges that have yet to be projected: see EdgeProjection.
///
/// `w_edge . (W given)` is `(w_edge W) . given`. So the two weights are multiplied once, into a
/// number for each given feature and head, and no edge's row is ever made.
#pragma once

#include "../context.h"

namespace gatlab::cpu::GATLAB_ISA {

class GatEdgeTerm {
 public:
  GatEdgeTerm(const Context& context, const float* w_edge) : c(context), w_edge_(w_edge) {
    c.projector.for_features([&](int feature, const float* weight) {
      float* const row = product_ + feature * step_;
      c.edge_shape.dots(row, 1, w_edge_, &weight);
      // The spare lanes might hold subnormal numbers, which some processors multiply very slowly.
      fill_zero(row + c.heads, step_ - c.heads);
    });
    fill_zero(grad_product_, c.projector.width() * step_);
  }

  /// Writes the terms as `[edges, heads]`, and spills up to a vector beyond them.
  void write(Batch batch, float* terms) const {
    const float* const product = product_;
    const Index heads = c.heads, step = step_, width = c.projector.width();
    for (int e = 0; e < batch.count; ++e) {
      const float* const given = c.unprojected(batch.begin + e);
      for (Index head = 0; head < heads; head += kLanes) {
        Vec sum = 0.0f;
        for (Index k = 0; k < width; ++k) sum = fma(given[k], load(product + k * step + head), sum);
        store(terms + e * heads + head, sum);
      }
    }
  }

  /// Takes a span's `[edges, heads]` gradients of the terms on to the product.
  void add_gradient(Span span, const float* grad_terms) const {
    const Index heads = c.heads, step = step_, width = c.projector.width();
    for (Index position = span.begin; position < span.end; ++position, grad_terms += heads) {
      const float* const given = c.unprojected(position);
      for (Index head = 0; head < heads; head += kLanes) {
        const Vec upstream = load(grad_terms + head);
        float* sum = grad_product_ + head;
        for (Index k = 0; k < width; ++k, sum += step)
          store(sum, fma(given[k], upstream, load(sum)));
      }
    }
  }

  /// At the end of a task, from the product on to its two factors.
  void finish(float* grad_w_edge) const {
    c.projector.for_features([&](int feature, const float* weight) {
      const float* const upstream = grad_product_ + feature * step_;
      c.edge_shape.add_scaled(c.projector.sums_of(feature), upstream, w_edge_);
      c.edge_shape.add_scaled(grad_w_edge, upstream, weight);
    });
  }

 private:
  const Context& c;
  const float* const w_edge_;
  const Index step_ = whole_vectors(c.heads);
  float* const product_ = c.feature_numbers;
  float* const grad_product_ = product_ + c.projector.width() * step_;
};

}  // namespace gatlab::cpu::GATLAB_ISA
