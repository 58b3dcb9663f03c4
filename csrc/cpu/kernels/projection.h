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
    const float* given[kBatchEdges];
    for (int e = 0; e < count; ++e) {
      rows[e] = rows_ + (kBatchEdges + e) * shape_.size();
      given[e] = given_ + id_of(e) * width_;
    }
    fill(rows);
    add_to_sums(count, given, rows);
  }

  /// From the sum over all tasks to EdgeProjection::gradient.
  void store_gradient(float* gradient) const {
    for (Index k = 0; k < width_; ++k) {
      const float* const from = sums_ + k * shape_.sum_size();
      float* const to = gradient + k * shape_.size();
      shape_.for_slots([=](Slot at) { store(to + at.start, load(from + at.sum)); });
    }
  }

 private:
  GATLAB_NO_INLINE const float* project(Index id, float* row) const {
    const float *const given = given_ + id * width_, *const weight = weight_;
    const Index size = shape_.size();
    shape_.sum_edges(  // here the sum runs over the given features
        width_,
        [=](Vec& sum, int k, Slot at) {
          sum = fma(given[k], load(weight + k * size + at.start), sum);
        },
        [=](Vec sum, Slot at) { store(row + at.start, sum); });
    return row;
  }

  GATLAB_NO_INLINE void add_to_sums(int count, const float* const* given,
                                    const float* const* rows) const {
    for (Index k = 0; k < width_; ++k) {
      float* const sums = sums_ + k * shape_.sum_size();
      shape_.sum_edges(
          count,
          [=](Vec& sum, int e, Slot at) { sum = fma(given[e][k], load(rows[e] + at.start), sum); },
          [=](Vec sum, Slot at) { store(sums + at.sum, load(sums + at.sum) + sum); });
    }
  }

  const Shape& shape_;
  const float *const given_, *const weight_;
  const int width_;
  float *const sums_, *const rows_;
  mutable const float* gathered_[kBatchEdges];
};

}  // namespace gatlab::cpu::GATLAB_ISA
