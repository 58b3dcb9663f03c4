/// \file
/// \brief How a row of features is cut into vectors, and the two loops over edges and features.
///
/// Rows are read where they lie, whatever the width of a head. If that is no multiple of kLanes,
/// the head's last vector is moved back so that it ends with the head:
///
/// \code{.unparsed}
/// a head of width 19    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18
/// its three vectors     [-------------] [-------------------]
///                                              [---------------------]
/// \endcode
///
/// Features 11 to 15 are then computed twice, with the same result. A head that is narrower than
/// one vector reads on into its neighbour, and those lanes are thrown away.
#pragma once

#include <cstring>
#include <type_traits>

#include "activations.h"

namespace gatlab::cpu::GATLAB_ISA {

/// The most edges that one loop takes: see Shape::sum_edges.
constexpr int kBatchEdges = 8;

inline Index whole_vectors(Index count) { return (count + kLanes - 1) / kLanes * kLanes; }
inline void fill_zero(float* to, Index count) { std::memset(to, 0, count * sizeof(float)); }
inline void copy(float* to, const float* from, Index count) {
  std::memcpy(to, from, count * sizeof(float));
}

/// One vector of a row.
struct Slot {
  int head;
  int start;         ///< Its first feature in a caller's row.
  int output_start;  ///< The same in a row of the output, which may be the mean of the heads.
  int sum;           ///< Its place in a *row of sums*, where no two vectors overlap.
};

/// How a row divides into heads and vectors.
class Shape {
 public:
  const int heads, width;
  const int head_vectors = (width + kLanes - 1) / kLanes;

  /// `take(count)` gives scratch memory for so many floats, or null if only sizes are wanted.
  template <typename Take>
  Shape(int num_heads, int head_width, bool concat_heads, Take take)
      : heads(num_heads),
        width(head_width),
        slots_(reinterpret_cast<Slot*>(take(heads * head_vectors * sizeof(Slot) / sizeof(float)))),
        partial_sums_(take(width ? Index{kBatchEdges} * heads * kLanes : 0)) {
    if (slots_ == nullptr) return;
    const int last = width > kLanes ? width - kLanes : 0;
    for (int head = 0, number = 0; head < heads; ++head) {
      for (int feature = 0; feature < width; feature += kLanes, ++number) {
        const int within = feature < last ? feature : last, start = head * width + within;
        slots_[number] = {head, start, concat_heads ? start : within, number * kLanes};
      }
    }
    float own[kLanes];
    for (int i = 0; i < kLanes; ++i) {
      own[i] = last + i < width && last + i >= (head_vectors - 1) * kLanes;
    }
    own_lanes_ = load(own);
  }

  /// The floats in a caller's row, and in a row of sums.
  Index size() const { return Index{heads} * width; }
  Index sum_size() const { return Index{heads} * head_vectors * kLanes; }

  /// Calls `body(slot)` for the vectors of the first `count` heads, from left to right.
  template <typename Body>
  void for_slots(int count, Body body) const {
    for (const Slot *at = slots_, *const end = at + count * head_vectors; at != end; ++at)
      body(*at);
  }

  template <typename Body>
  void for_slots(Body body) const {
    for_slots(heads, body);
  }

  /// Sums over edges, for every vector of a row: `add_edge(sum, edge, slot)` for each edge, and
  /// then `finish(sum, slot)`. The edges are the inner loop, so that the sums stay in registers.
  template <typename Sum = Vec, typename AddEdge, typename Finish>
  void sum_edges(int num_edges, AddEdge add_edge, Finish finish) const {
    // Larger tiles would not fit into the registers.
    constexpr int kMax = 4 * sizeof(Vec) / sizeof(Sum);
    in_tiles<kMax>(0, heads * head_vectors, [=](const auto& tile, auto size, int) {
      Sum sums[size];
      for (int edge = 0; edge < num_edges; ++edge) {
        for (int i = 0; i < size; ++i) add_edge(sums[i], edge, tile[i]);
      }
      for (int i = 0; i < size; ++i) finish(sums[i], tile[i]);
    });
  }

  /// Sums over features: `sums[edge, head]` gets that of `term(edge, slot)` over the head. Up to
  /// seven floats after the last sum are overwritten too.
  template <typename Term>
  void sum_heads(float* sums, int num_edges, Term term) const {
    // First each edge and head gets a vector, whose lanes are still to be added up.
    const int count = heads, step = head_vectors;
    float* const partial_sums = partial_sums_;
    const Vec own_lanes = own_lanes_;
    for (int head = 0; head < count; ++head) {
      const int begin = head * step, end = begin + step;
      in_tiles<4>(begin, end, [=](const auto& tile, auto size, int first) {
        const Vec wanted = first + size == end ? own_lanes : Vec(1.0f);
        float* partial = partial_sums + head * kLanes;
        for (int edge = 0; edge < num_edges; ++edge, partial += count * kLanes) {
          Vec sum = if_positive(wanted, term(edge, tile[size - 1]), 0.0f);
          for (int i = 0; i < size - 1; ++i) sum = sum + term(edge, tile[i]);
          store(partial, first == begin ? sum : sum + load(partial));
        }
      });
    }
    for (int i = 0; i < num_edges * count; i += kLanes) {
      store(sums + i, lane_sums(partial_sums + i * kLanes));
    }
  }

  /// `sums[edge, head] = row . rows[edge]`.
  void dots(float* sums, int num_edges, const float* row, const float* const* rows) const {
    sum_heads(sums, num_edges,
              [=](int e, Slot at) { return load(row + at.start) * load(rows[e] + at.start); });
  }

 private:
  // A tile is up to `kMax` vectors. Their sums do not wait for each other, which keeps the
  // processor busy. Its size is a type, so that the compiler can write out the loops over it.
  template <int kMax, typename Body>
  void in_tiles(int first, int end, Body body) const {
    const Slot* const slots = slots_;
    const auto run = [&](auto size) {
      Slot tile[size];
      for (int i = 0; i < size; ++i) tile[i] = slots[first + i];
      body(tile, size, first);
      first += size;
    };
    while (end - first >= kMax) run(std::integral_constant<int, kMax>{});
    if (kMax > 2 && end - first >= 2) run(std::integral_constant<int, 2>{});
    if (end - first >= 1) run(std::integral_constant<int, 1>{});
  }

  Slot* const slots_;
  float* const partial_sums_;
  Vec own_lanes_;  // 1 for the lanes of a head's last vector that no other vector has, else 0
};

}  // namespace gatlab::cpu::GATLAB_ISA
