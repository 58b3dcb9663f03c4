/// \file
/// \brief The forward pass: scores, softmax and weighted sum, one destination at a time.
#pragma once

#include <cfloat>

#include "scores.h"

namespace gatlab::cpu::GATLAB_ISA {

/// A softmax-weighted sum that has not been divided by its total yet.
struct PartialSum {
  float* row;      ///< The sum of `exp(logit - largest) * dropout * x_j`.
  float* largest;  ///< Per head, the largest logit.
  float* total;    ///< Per head, the sum of `exp(logit - largest)`.

  PartialSum(const Context& c, float* state)
      : row(state), largest(state + c.shape.size()), total(largest + c.heads) {}
};

/// The heart of the forward pass: attends over a run of one destination's edges.
template <typename Score>
void attend(const Context& c, const Score& score, Span span, PartialSum sum) {
  score.score(span);

  const auto weights = [&](Index k) { return c.edge_values + (k - span.begin) * c.heads; };
  c.shape.for_heads([&](int head, int lanes) {
    const auto logit = [&](Index k) { return score.logit(load(c.scores(k) + head, lanes)); };
    Vec largest = -FLT_MAX, total = 0.0f;
    for (Index k = span.begin; k < span.end; ++k) largest = max(largest, logit(k));
    for (Index k = span.begin; k < span.end; ++k) {
      const Vec weight = exp(logit(k) - largest);
      total = total + weight;
      store(weights(k) + head, weight * c.dropout(k, head, lanes), lanes);
    }
    store(sum.largest + head, largest, lanes);
    store(sum.total + head, total, lanes);
  });

  fill_zero(sum.row, c.shape.size());
  for (Index k = span.begin; k < span.end; ++k) {
    if (!Score::kReadsSources) c.prefetch_source(k);
    c.shape.add_scaled(sum.row, weights(k), c.src[c.sources[k]]);
  }
}

/// Divides by the total and writes a destination's output and statistics.
inline void finish(const Context& c, Index node, PartialSum sum) {
  float* const statistics = c.job.saved.statistics + node * 2 * c.heads;
  float* const inverse = statistics + c.heads;
  c.shape.for_heads([&](int head, int lanes) {
    const Vec total = load(sum.total + head, lanes);  // 0 for a node without edges
    store(statistics + head, load(sum.largest + head, lanes), lanes);
    store(inverse + head, if_positive(total, 1.0f / total, total), lanes);
  });
  float* const output = c.spare_row;
  const Index fold = c.job.options.concat_heads ? 0 : c.shape.padded;  // all heads onto the first
  fill_zero(output, c.output_shape.size());
  c.shape.for_vectors([&](int head, Index at) {
    float* const to = output + at - head * fold;
    store(to, fma(load(sum.row + at), inverse[head] * c.head_share, load(to)));
  });
  Rows(c.job.output, c.job.inputs.dtype, c.output_shape).write(node, output);
}

inline void score_sources(const Job& job, Index first_node, Index end_node, float* scratch) {
  const Context c(job, scratch);
  const GatScore score(c);
  for (Index node = first_node; node < end_node; ++node) score.score_source(node);
}

inline void forward(const Job& job, const Task& task, float* scratch) {
  const Context c(job, scratch);
  const PartialSum sum(c, c.state_of(task));
  with_score(c, [&](const auto& score) {
    c.for_spans(task, job.graph.offsets, [&](Span span) {
      attend(c, score, span, sum);
      if (task.piece < 0) finish(c, span.node, sum);
    });
  });
}

/// Joins a hub's pieces. Each is rescaled from its own largest logit to the largest of all.
inline void join_forward(const Job& job, const Hub& hub, float* scratch) {
  const Context c(job, scratch);
  const PartialSum sum(c, c.state);
  fill_zero(c.state, job.state_size);
  c.shape.for_heads([&](int head, int lanes) {
    Vec largest = -FLT_MAX;
    for (Index i = hub.first_piece; i < hub.end_piece; ++i) {
      largest = max(largest, load(PartialSum(c, c.piece(i)).largest + head, lanes));
    }
    store(sum.largest + head, largest, lanes);
  });
  for (Index i = hub.first_piece; i < hub.end_piece; ++i) {
    const PartialSum piece(c, c.piece(i));
    c.shape.for_heads([&](int head, int lanes) {
      const Vec factor = exp(load(piece.largest + head, lanes) - load(sum.largest + head, lanes));
      const Vec total = fma(factor, load(piece.total + head, lanes), load(sum.total + head, lanes));
      store(sum.total + head, total, lanes);
      store(c.head_values + head, factor, lanes);
    });
    c.shape.add_scaled(sum.row, c.head_values, piece.row);
  }
  finish(c, hub.node, sum);
}

/// Returns a function from a CSC position to that edge's attention before dropout, for eight heads
/// of one destination. It recomputes the attention from what the forward pass saved.
template <typename Score>
auto softmax_of(const Context& c, const Score& score, Index node, int head, int lanes) {
  const float* const statistics = c.job.saved.statistics + node * 2 * c.heads + head;
  const Vec largest = load(statistics, lanes), inverse = load(statistics + c.heads, lanes);
  return [=, &c, &score](Index k) {
    return exp(score.logit(load(c.scores(k) + head, lanes)) - largest) * inverse;
  };
}

inline void write_attention(const Job& job, const Task& task, float* scratch) {
  const Context c(job, scratch);
  with_score(c, [&](const auto& score) {
    c.for_spans(task, job.graph.offsets, [&](Span span) {
      c.shape.for_heads([&](int head, int lanes) {
        const auto softmax = softmax_of(c, score, span.node, head, lanes);
        for (Index k = span.begin; k < span.end; ++k) {
          float column[kLanes];
          store(column, softmax(k) * c.dropout(k, head, lanes));
          float* const first = job.attention + head * c.num_edges + c.edge_id(k);
          for (int i = 0; i < lanes; ++i) first[i * c.num_edges] = column[i];
        }
      });
    });
  });
}

}  // namespace gatlab::cpu::GATLAB_ISA
