/// \file
/// \brief What the passes ask of a score. The scores themselves are in `scores/`.
///
/// Throughout, `k` is an edge's position in the graph's arrays, and `e` its number in a batch. A
/// *saved score* is the number that an edge keeps per head for backward: its logit, or what
/// `logit()` makes it from.
///
/// A score is a class that is made from a Context, derives from ScoreDefaults, and adds:
///
/// - `needs(inputs, heads)`, static: checks the inputs, and gives the layout of the weights.
/// - `score(group, span)`: writes the scores of a destination's edges to Context::scores. It may
///   spill up to a vector into those of the next destination, which comes later.
/// - `destination_gradient(group, span, grad_query, grad_weights)`: takes Context::grad_scores on
///   to the destination, the edges and the weights.
/// - `source_gradient(span, grad_source, grad_weights)`: gathers a source's gradient from its
///   edges. `grad_source` has a row for the key and then, unless it is the key, one for the value.
///
/// The gradients are rows of sums (see Slot). That of the weights is added to, the others are set.
#pragma once

#include "context.h"

namespace gatlab::cpu::GATLAB_ISA {

/// The members that a score may replace. All are resolved when compiling.
class ScoreDefaults {
 public:
  explicit ScoreDefaults(const Context& context) : c(context) {}

  /// Whether the row that is summed is the one that is scored.
  static constexpr bool kValueIsKey = true;
  /// Whether `score` has fetched the rows that are summed, so that they are in the cache.
  static constexpr bool kScoreReadsValues = false;
  /// Whether `prepare_nodes(first, count)` must run for all nodes before any `score`.
  static constexpr bool kPreparesNodes = false;
  /// Whether the caller gets the attention after dropout, or before.
  static constexpr bool kAttentionAfterDropout = true;

  /// What goes into the softmax for a saved score, and its derivative.
  Vec logit(Vec score) const { return score; }
  Vec logit_slope(Vec) const { return 1.0f; }

  /// The rows that a batch's edges send.
  const float* const* messages(Batch batch, bool is_cached) const {
    return c.source_rows(c.keys, batch, is_cached);
  }

 protected:
  /// Two sums over the same edges.
  struct Sums {
    Vec first, second;
  };

  const Context& c;
};

}  // namespace gatlab::cpu::GATLAB_ISA
