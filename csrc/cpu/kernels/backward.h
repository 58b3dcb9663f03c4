/// \file
/// \brief The backward pass: by destination through the sum and the softmax, then by source.
///
/// With `a` an edge's attention before dropout, `m` its dropout factor and `g_i` the gradient of
/// the destination's output:
///
/// \code{.unparsed}
/// grad_a     = m * (g_i . x_j + gradient of the returned attention)
/// delta_i    = sum of a * grad_a over the edges into i
/// grad_logit = a * (grad_a - delta_i)
/// grad_x_j  += a * m * g_i, and whatever reaches x_j through the score
/// \endcode
#pragma once

#include "forward.h"

namespace gatlab::cpu::GATLAB_ISA {

/// Back through the weighted sum. Leaves `a` in each edge's `weight` and `grad_a` in its
/// `grad_score`, and writes this span's part of `delta`.
template <typename Score>
void differentiate_sum(const Context& c, const Score& score, Span span, float* delta) {
  const float* const g_i = c.upstream_row(span.node);
  for (Index k = span.begin; k < span.end; ++k) {
    c.prefetch_source(k);
    c.shape.dot(c.grad_score(k), g_i, c.src[c.sources[k]]);
  }
  const float* const grad_attention = c.job.gradients.attention;
  c.shape.for_heads([&](int head, int lanes) {
    const auto softmax = softmax_of(c, score, span.node, head, lanes);
    Vec total = 0.0f;
    for (Index k = span.begin; k < span.end; ++k) {
      Vec grad_a = load(c.grad_score(k) + head, lanes);
      if (grad_attention) grad_a = grad_a + c.user_column(grad_attention, k, head, lanes);
      grad_a = grad_a * c.dropout(k, head, lanes);
      const Vec a = softmax(k);
      total = fma(a, grad_a, total);
      store(c.weight(k) + head, a, lanes);
      store(c.grad_score(k) + head, grad_a, lanes);
    }
    store(delta + head, total, lanes);
  });
}

/// Back through the softmax. Gives each edge's `weight` and `grad_score` their final values.
template <typename Score>
void differentiate_softmax(const Context& c, const Score& score, Span span, const float* delta) {
  c.shape.for_heads([&](int head, int lanes) {
    const Vec delta_i = load(delta + head, lanes);
    for (Index k = span.begin; k < span.end; ++k) {
      const Vec a = load(c.weight(k) + head, lanes);
      const Vec grad_logit = a * (load(c.grad_score(k) + head, lanes) - delta_i);
      const Vec slope = score.logit_slope(load(c.scores(k) + head, lanes));
      store(c.grad_score(k) + head, grad_logit * slope, lanes);
      store(c.weight(k) + head, a * c.dropout(k, head, lanes), lanes);
    }
  });
}

inline void write_destination(const Context& c, Index node, float* gradient) {
  const AttentionGradients& out = c.job.gradients;
  (c.carry ? c.carry : Rows(out.dst, out.feature_dtype, c.shape)).write(node, gradient);
}

inline void write_source(const Context& c, Index node, float* gradient) {
  if (c.carry && node < c.job.graph.num_dst_nodes) c.shape.add(gradient, c.carry[node]);
  Rows(c.job.gradients.src, c.job.gradients.feature_dtype, c.shape).write(node, gradient);
}

inline void begin_hub_backward(const Job& job, const Task& task, float* scratch) {
  if (task.piece < 0) return;
  const Context c(job, scratch);
  const Span span{task.first_node, task.first_edge, task.end_edge};
  with_score(c, [&](const auto& score) {
    differentiate_sum(c, score, span, job.piece_deltas + task.piece * c.heads);
  });
}

inline void destination_backward(const Job& job, const Task& task, float* scratch,
                                 float* grad_weights) {
  const Context c(job, scratch);
  const bool whole = task.piece < 0;
  float* const gradient = c.state_of(task);
  float* const delta = whole ? c.head_values : job.piece_deltas + task.first_piece * c.heads;
  fill_zero(grad_weights, job.weight_size);
  with_score(c, [&](const auto& score) {
    c.for_spans(task, job.graph.offsets, [&](Span span) {
      if (whole) differentiate_sum(c, score, span, delta);
      differentiate_softmax(c, score, span, delta);
      fill_zero(gradient, c.shape.size());
      if (span.begin < span.end) score.destination_gradient(span, gradient, grad_weights);
      if (whole) write_destination(c, span.node, gradient);
    });
  });
}

inline void source_backward(const Job& job, const Task& task, float* scratch, float* grad_weights) {
  const Context c(job, scratch);
  float* const gradient = c.state_of(task);
  fill_zero(grad_weights, job.weight_size);
  with_score(c, [&](const auto& score) {
    c.for_spans(task, job.transposed.offsets, [&](Span span) {
      fill_zero(gradient, c.shape.size());
      if (span.begin < span.end) score.source_gradient(span, gradient, grad_weights);
      if (task.piece < 0) write_source(c, span.node, gradient);
    });
  });
}

/// A gradient is a plain sum over edges, so a hub's is the sum of its pieces'.
template <void (*write)(const Context&, Index, float*)>
void join_gradient(const Job& job, const Hub& hub, float* scratch) {
  const Context c(job, scratch);
  fill_zero(c.state, c.shape.size());
  for (Index i = hub.first_piece; i < hub.end_piece; ++i) c.shape.add(c.state, c.piece(i));
  write(c, hub.node, c.state);
}

inline void store_weight_gradient(const Job& job, const float* padded) {
  const Context c(job, nullptr);
  const AttentionGradients& out = job.gradients;
  const Rows node_parts(out.weights, out.weight_dtype, c.shape);
  node_parts.write(0, padded);
  if (job.variant == Variant::kGatV2) return;
  node_parts.write(1, padded + c.shape.size());
  const Rows edge_part(out.weights, out.weight_dtype, c.edge_shape, nullptr,
                       2 * Index{job.inputs.node_dim});
  edge_part.write(0, padded + 2 * c.shape.size());
}

}  // namespace gatlab::cpu::GATLAB_ISA
