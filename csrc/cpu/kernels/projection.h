/// \file
/// \brief Edge features that are projected as they are needed: see cpu::EdgeProjection.
#pragma once

#include "rows.h"

namespace gatlab::cpu::GATLAB_ISA {

/// Takes the place of the edges' RowReader, and of the RowWriter of their gradient.
class Projector {
 public:
  /// `weight_sums` is the task's partial sum of the weights' gradient, or null.
  template <typename Take>
  Projector(const Job& job, const Shape& shape, float* weight_sums, Take take)
      : shape_(shape),
        given_(static_cast<const float*>(job.inputs.edge)),
        weight_(job.edge_projection.weight),
        width_(job.edge_projection.width),
        sums_(weight_sums ? weight_sums + job.weight_size - width_ * shape.sum_size() : nullptr),
        rows_(take(weight_ ? 2 * kBatchEdges * shape.size() : 0)) {}

  explicit operator bool() const { return weight_ != nullptr; }

  void prefetch_row(Index id) const { prefetch(given(id)); }

  /// The projected rows of the edges `id_of(0)` to `id_of(count - 1)`, valid until the next call.
  template <typename IdOf>
  const float* const* gather(int count, IdOf id_of) const {
    for (int e = 0; e < count; ++e) gathered_[e] = project(id_of(e), rows_ + e * shape_.size());
    return gathered_;
  }

  /// Calls `fill(rows)` for the gradients of those rows, and takes them on to the weight.
  template <typename IdOf, typename Fill>
  void scatter(int count, IdOf id_of, Fill fill) const {
    float* rows[kBatchEdges];
    const float* features[kBatchEdges];
    for (int e = 0; e < count; ++e) {
      rows[e] = rows_ + (kBatchEdges + e) * shape_.size();
      features[e] = given(id_of(e));
    }
    fill(rows);
    add_to_sums(count, features, rows);
  }

  /// From the sum over all tasks to EdgeProjection::gradient.
  void store_gradient(float* gradient) const {
    for (int k = 0; k < width_; ++k) {
      const float* const from = sums_ + k * shape_.sum_size();
      float* const to = gradient + k * shape_.size();
      shape_.for_slots([=](Slot at) { store(to + at.start, load(from + at.sum)); });
    }
  }

 private:
  const float* given(Index id) const { return given_ + id * width_; }

  /// Calls `body(width)` with the width as a type, so that the compiler can write out the loops
  /// over the features, and keep a vector for each in a register.
  template <int kWidth = EdgeProjection::kMaxFeatures, typename Body>
  void with_width(Body body) const {
    if (width_ == kWidth) return body(std::integral_constant<int, kWidth>{});
    if constexpr (kWidth > 1) with_width<kWidth - 1>(body);
  }

  GATLAB_NO_INLINE const float* project(Index id, float* row) const {
    const float *const given = given_ + id * width_, *const weight = weight_;
    const Index size = shape_.size();
    with_width([=](auto width) {
      constexpr int kWidth = width;
      Vec features[kWidth];
      for (int k = 0; k < kWidth; ++k) features[k] = given[k];
      const auto write = [&](Index i) {
        Vec sum = features[0] * load(weight + i);
        for (int k = 1; k < kWidth; ++k) sum = fma(features[k], load(weight + k * size + i), sum);
        store(row + i, sum);
      };
      for (Index i = 0; i < size - kLanes; i += kLanes) write(i);
      write(size - kLanes);  // as in Shape, the last vector ends with the row
    });
    return row;
  }

  GATLAB_NO_INLINE void add_to_sums(int count, const float* const* given,
                                    const float* const* rows) const {
    float* const sums = sums_;
    const Index size = shape_.sum_size();
    with_width([&](auto width) {
      constexpr int kWidth = width;
      shape_.for_slots([=](Slot at) {
        Vec parts[kWidth];
        for (int k = 0; k < kWidth; ++k) parts[k] = load(sums + k * size + at.sum);
        for (int e = 0; e < count; ++e) {
          const Vec gradient = load(rows[e] + at.start);
          for (int k = 0; k < kWidth; ++k) parts[k] = fma(given[e][k], gradient, parts[k]);
        }
        for (int k = 0; k < kWidth; ++k) store(sums + k * size + at.sum, parts[k]);
      });
    });
  }

  const Shape& shape_;
  const float *const given_, *const weight_;
  const int width_;
  float *const sums_, *const rows_;
  mutable const float* gathered_[kBatchEdges];
};

}  // namespace gatlab::cpu::GATLAB_ISA
