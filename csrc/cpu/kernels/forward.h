/// \file
/// \brief The forward pass: scores, softmax and weighted sum, for a few destinations at a time.
#pragma once

#include <cfloat>

#include "score.h"

namespace gatlab::cpu::GATLAB_ISA {

/// A softmax-weighted sum that has not been divided by its total yet.
struct PartialSum {
  float* row;      ///< The sum of `exp(logit - largest) * dropout * message`.
  float* largest;  ///< Per head, the largest logit.
  float* total;    ///< Per head, the sum of `exp(logit - largest)`.

  PartialSum(const Context& c, float* state)
      : row(state), largest(state + c.shape.sum_size()), total(largest + whole_vectors(c.heads)) {}
};

/// For backward: a destination's largest logit per head, and then one over its total.
inline float* statistics_of(const Context& c, Index node) {
  return c.job.saved.statistics + node * 2 * c.heads;
}

/// Divides by the total, and writes a destination's output.
inline void finish(const Context& c, const Group& group, Index node, PartialSum sum) {
  float* const factors = c.head_values;
  group.for_heads([&](int head, int lanes) {
    const Vec total = load(sum.total + head);  // 0 if it has no edge that is not masked
    const Vec inverse = if_positive(total, 1.0f / total, total);
    store(statistics_of(c, node) + c.heads + head, inverse, lanes);
    store(factors + head, inverse * c.head_factor);
  });
  if (!c.output) return;
  if (c.output_heads == c.heads) {
    return c.output.write(node, c.shape, c.heads,
                          [=](Slot at) { return load(sum.row + at.sum) * factors[at.head]; });
  }
  const int heads = c.heads, step = c.shape.head_vectors * kLanes;
  c.output.write(node, c.shape, 1, [=](Slot at) {
    Vec mean = 0.0f;
    for (int h = 0; h < heads; ++h) mean = fma(load(sum.row + at.sum + h * step), factors[h], mean);
    return mean;
  });
}

/// The heart of the forward pass: attends over the edges of a group.
template <typename Score>
void attend(const Context& c, const Score& score, const Group& group) {
  const PartialSum sum(c, c.state_of(group.nodes));
  float *const logits = c.scores, *const shifts = c.of_destination, *const weights = c.weights;

  group.for_spans([&](Span span) { score.score(group, span); });
  copy(c.job.saved.scores + group.nodes.first_edge * c.heads, c.scores, group.size());
  group.for_vectors([&](Index i) { store(logits + i, score.logit(load(logits + i))); });

  group.for_spans([&](Span span) {
    float* const saved = group.is_chunk() ? sum.largest : statistics_of(c, span.node);
    group.for_heads([&](int head, int lanes) {
      Vec largest = -FLT_MAX;  // finite: infinity minus infinity would be NaN
      group.for_edges(span, head, [&](Index i) { largest = max(largest, load(logits + i)); });
      group.spread(shifts, span, head, largest);
      store(saved + head, largest, lanes);
    });
  });
  group.for_vectors([=](Index i) { store(weights + i, exp(load(logits + i) - load(shifts + i))); });

  // Dropout comes after the softmax, so the total is that of the weights before it.
  const float* dropped = weights;
  if (const float* const factors = c.dropout(group)) {
    group.for_vectors([=](Index i) { store(logits + i, load(weights + i) * load(factors + i)); });
    dropped = logits;
  }

  const int heads = c.heads;
  group.for_spans([&](Span span) {
    group.for_heads(
        [&](int head, int) { store(sum.total + head, group.sum(weights, span, head)); });
    span.for_batches([&](Batch batch) {
      if (!c.output) return;
      const float* const weight = dropped + group.entry(batch.begin);
      const float* const* const rows = score.messages(batch, Score::kScoreReadsValues);
      c.shape.sum_edges(
          batch.count,
          [=](Vec& total, int e, Slot at) {
            total = fma(weight[e * heads + at.head], load(rows[e] + at.start), total);
          },
          [=](Vec total, Slot at) { batch.add(sum.row + at.sum, total); });
    });
    if (!group.is_chunk()) finish(c, group, span.node, sum);
  });
}

template <typename Score>
void prepare_nodes(const Job& job, Index first_node, Index end_node, float* scratch) {
  const Context c(job, scratch);
  const Score score(c);
  Span{0, first_node, end_node}.for_batches([&]([[maybe_unused]] Batch nodes) {
    if constexpr (Score::kPreparesNodes) score.prepare_nodes(nodes.begin, nodes.count);
  });
}

template <typename Score>
void forward(const Job& job, const Task& task, float* scratch) {
  const Context c(job, scratch);
  const Score score(c);
  c.for_groups(task, job.graph.offsets, [&](const Group& group) { attend(c, score, group); });
}

/// Merges a hub's chunks. Each is rescaled from its own largest logit to the largest of all.
inline void merge_forward(const Job& job, const Hub& hub, float* scratch) {
  const Context c(job, scratch);
  const Group no_edges{{}, {}, c.heads};
  const PartialSum sum(c, c.state);
  float* const factors = c.head_values;
  fill_zero(c.state, job.state_size);
  no_edges.for_heads([&](int head, int lanes) {
    Vec largest = -FLT_MAX;
    for (Index i = hub.first_chunk; i < hub.end_chunk; ++i) {
      largest = max(largest, load(PartialSum(c, c.chunk(i)).largest + head, lanes));
    }
    store(sum.largest + head, largest);
    store(statistics_of(c, hub.node) + head, largest, lanes);
  });
  for (Index i = hub.first_chunk; i < hub.end_chunk; ++i) {
    const PartialSum chunk(c, c.chunk(i));
    no_edges.for_heads([&](int head, int lanes) {
      const Vec factor = exp(load(chunk.largest + head, lanes) - load(sum.largest + head));
      store(sum.total + head, fma(factor, load(chunk.total + head), load(sum.total + head)));
      store(factors + head, factor);
    });
    c.shape.for_slots([=](Slot at) {
      store(sum.row + at.sum,
            fma(factors[at.head], load(chunk.row + at.sum), load(sum.row + at.sum)));
    });
  }
  finish(c, no_edges, hub.node, sum);
}

/// From what the forward pass saved, puts a group's scores into Context::scores, and its attention
/// before dropout into Context::weights.
template <typename Score>
void recompute_softmax(const Context& c, const Score& score, const Group& group) {
  float *const scores = c.scores, *const largest = c.of_destination, *const weights = c.weights;
  copy(scores, c.job.saved.scores + group.nodes.first_edge * c.heads, group.size());
  group.for_spans([&](Span span) {
    const float* const statistics = statistics_of(c, span.node);
    group.for_heads([&](int head, int lanes) {
      const Vec shift = load(statistics + head, lanes);
      const Vec inverse = load(statistics + c.heads + head, lanes);
      group.for_edges(span, head, [=](Index i) {
        store(largest + i, shift);
        store(weights + i, inverse);
      });
    });
  });
  group.for_vectors([&](Index i) {
    store(weights + i, exp(score.logit(load(scores + i)) - load(largest + i)) * load(weights + i));
  });
}

template <typename Score>
void write_attention(const Job& job, const Task& task, float* scratch) {
  const Context c(job, scratch);
  const Score score(c);
  c.for_groups(task, job.graph.offsets, [&](const Group& group) {
    recompute_softmax(c, score, group);
    const float* const factors = Score::kAttentionAfterDropout ? c.dropout(group) : nullptr;
    c.for_user_entries(group, [&](Index i, Index place) {
      job.attention[place] = factors ? c.weights[i] * factors[i] : c.weights[i];
    });
  });
}

}  // namespace gatlab::cpu::GATLAB_ISA
