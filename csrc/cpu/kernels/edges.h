/// \file
/// \brief Runs of edges, and arrays with one number per edge and head.
///
/// A task is worked through in *groups* of nodes, a group has a *span* of edges per node, and the
/// loops over features take a span in *batches*.
#pragma once

#include "rows.h"

namespace gatlab::cpu::GATLAB_ISA {

/// Up to kBatchEdges edges of one node.
struct Batch {
  Index begin;
  int count;
  bool is_first;

  /// Adds this batch's part to a sum over its span, which needs no zeros to start from.
  void add(float* sum, Vec part) const { store(sum, is_first ? part : part + load(sum)); }
};

/// A run of one node's edges, no longer than kTaskEdges.
struct Span {
  Index node, begin, end;

  bool empty() const { return begin == end; }

  /// Calls `body(batch)` at least once.
  template <typename Body>
  void for_batches(Body body) const {
    Index first = begin;
    do {
      const Index left = end - first;
      body(Batch{first, left < kBatchEdges ? static_cast<int>(left) : kBatchEdges, first == begin});
    } while ((first += kBatchEdges) < end);
  }
};

/// Neighbouring nodes, or a hub's chunk.
///
/// Their softmax works on scratch arrays of `[edges, heads]`. Most of its steps treat all entries
/// alike, so they fill whole vectors however few heads and edges a node has. The arrays have room
/// for one more vector, so that a load or store may run past their end.
struct Group {
  Task nodes;
  Indices offsets;
  int heads;

  bool is_chunk() const { return nodes.chunk >= 0; }
  Index size() const { return entry(nodes.end_edge); }
  /// Where the numbers of the edge at a position start.
  Index entry(Index position) const { return (position - nodes.first_edge) * heads; }

  /// Calls `body(span)` for each node.
  template <typename Body>
  void for_spans(Body body) const {
    for (Index node = nodes.first_node, begin = nodes.first_edge; node < nodes.end_node; ++node) {
      const Index end = is_chunk() ? nodes.end_edge : offsets[node + 1];
      body(Span{node, begin, end});
      begin = end;
    }
  }

  /// Calls `body(entry)` for each vector of an array.
  template <typename Body>
  void for_vectors(Body body) const {
    for (Index i = 0, end = size(); i < end; i += kLanes) body(i);
  }

  /// Calls `body(head, lanes)` for every eight heads. The last come first, so that what `spread`
  /// writes beyond them is overwritten.
  template <typename Body>
  void for_heads(Body body) const {
    for (int head = (heads - 1) / kLanes * kLanes; head >= 0; head -= kLanes) {
      body(head, lanes_from(head, heads));
    }
  }

  /// Calls `body(entry)` for each edge of a span, with the entry of one of its heads.
  template <typename Body>
  void for_edges(Span span, int head, Body body) const {
    const Index step = heads, end = entry(span.end) + head;
    for (Index i = entry(span.begin) + head; i < end; i += step) body(i);
  }

  /// Eight heads' sums over a span.
  Vec sum(const float* numbers, Span span, int head) const {
    Vec total = 0.0f;
    for_edges(span, head, [&](Index i) { total = total + load(numbers + i); });
    return total;
  }

  /// Gives each edge of a span the same values for eight heads.
  void spread(float* numbers, Span span, int head, Vec values) const {
    for_edges(span, head, [=](Index i) { store(numbers + i, values); });
  }
};

}  // namespace gatlab::cpu::GATLAB_ISA
