/// \file
/// \brief The backward pass: by destination through the sum and the softmax, then by source.
///
/// With `a` an edge's attention before dropout, `m` its dropout factor and `g_i` the gradient of
/// the destination's output:
///
/// \code{.unparsed}
/// grad_a     = m * g_i . message + whatever reaches a through the returned attention
/// delta_i    = sum of a * grad_a over the edges into i
/// grad_logit = a * (grad_a - delta_i)
/// grad_v_j  += a * m * g_i
/// \endcode
///
/// The score takes `grad_logit` on to the query, the key, the edge and the weights.
#pragma once

#include "forward.h"

namespace gatlab::cpu::GATLAB_ISA {

/// Back through the weighted sum: puts each edge's `grad_a` into Context::grad_scores.
template <typename Score>
void differentiate_sum(const Context& c, const Score& score, const Group& group, const float* m) {
  float* const grad_a = c.grad_scores;
  group.for_spans([&](Span span) {
    const float* const g_i = c.upstream[span.node];
    span.for_batches([&](Batch batch) {
      const float* const* const rows = score.messages(batch, /*is_cached=*/false);
      c.shape.sum_heads(grad_a + group.entry(batch.begin), batch.count, [=](int e, Slot at) {
        return load(g_i + at.output_start) * load(rows[e] + at.start);
      });
    });
  });
  const float of_mean = c.head_factor;
  group.for_vectors([=](Index i) {
    store(grad_a + i, load(grad_a + i) * (m ? load(m + i) * of_mean : Vec(of_mean)));
  });
  if (const float* const returned = c.job.gradients.attention) {
    c.for_user_entries(group, [=](Index i, Index place) {
      grad_a[i] += m && Score::kAttentionAfterDropout ? returned[place] * m[i] : returned[place];
    });
  }
}

/// A span's part of `delta`, for eight heads.
inline Vec delta_of(const Context& c, const Group& group, Span span, int head) {
  const float *const a = c.weights, *const grad_a = c.grad_scores;
  Vec delta = 0.0f;
  group.for_edges(span, head, [&](Index i) { delta = fma(load(a + i), load(grad_a + i), delta); });
  return delta;
}

/// Back through the softmax. Afterwards Context::grad_scores is what its name says, and
/// Context::weights has the factor by which each message entered the output.
template <typename Score>
void differentiate_softmax(const Context& c, const Score& score, const Group& group,
                           const float* m) {
  float *const a = c.weights, *const grad = c.grad_scores, *const deltas = c.of_destination;
  group.for_spans([&](Span span) {
    group.for_heads([&](int head, int lanes) {
      const Vec delta =
          group.is_chunk()
              ? load(c.job.chunk_deltas + group.nodes.first_chunk * c.heads + head, lanes)
              : delta_of(c, group, span, head);
      group.spread(deltas, span, head, delta);
    });
  });
  const float of_mean = c.head_factor;
  group.for_vectors([&](Index i) {
    const Vec grad_logit = load(a + i) * (load(grad + i) - load(deltas + i));
    store(grad + i, grad_logit * score.logit_slope(load(c.scores + i)));
    store(a + i, load(a + i) * (m ? load(m + i) * of_mean : Vec(of_mean)));
  });
}

inline void leave_edge_terms(const Context& c, const Group& group) {
  const float *const weights = c.weights, *const grad_scores = c.grad_scores;
  float* const terms = c.edge_terms(group.nodes.first_edge);
  const Index heads = c.heads, size = group.size();
  group.for_heads([=](int head, int lanes) {
    for (Index i = 0; i < size; i += heads) {
      store(terms + 2 * i + head, load(weights + i + head), lanes);
      store(terms + 2 * i + heads + head, load(grad_scores + i + head), lanes);
    }
  });
}

inline void write_destination(const Context& c, Index node, float* gradient) {
  (c.grad_queries ? c.grad_queries : c.query_gradient_out).write_sums(node, c.shape, gradient);
}

/// The rows of a source's gradient: the key's, and the value's unless that is the key.
template <typename Score>
constexpr int kSourceRows = Score::kValueIsKey ? 1 : 2;

template <typename Score>
void write_source(const Context& c, Index node, float* gradient) {
  if (c.query_gradient_in && node < c.num_destinations) {
    // A loop of its own: the row that is read may be the one that is written.
    const float* const as_query = c.query_gradient_in[node];
    c.shape.for_slots([=](Slot at) {
      store(gradient + at.sum, load(gradient + at.sum) + load(as_query + at.start));
    });
  }
  c.grad_keys.write_sums(node, c.shape, gradient);
  if (!Score::kValueIsKey) c.grad_values.write_sums(node, c.shape, gradient + c.shape.sum_size());
}

/// Computes a chunk's part of `delta`. Its `grad_a` waits in the place of its edge terms.
template <typename Score>
void begin_hub_backward(const Job& job, const Task& task, float* scratch) {
  if (task.chunk < 0) return;
  const Context c(job, scratch);
  const Score score(c);
  const Group group{task, {}, c.heads};
  recompute_softmax(c, score, group);
  differentiate_sum(c, score, group, c.dropout(group));
  group.for_heads([&](int head, int lanes) {
    const Vec delta = delta_of(c, group, {task.first_node, task.first_edge, task.end_edge}, head);
    store(job.chunk_deltas + task.chunk * c.heads + head, delta, lanes);
  });
  copy(c.edge_terms(task.first_edge), c.grad_scores, group.size());
}

template <typename Score>
void destination_backward(const Job& job, const Task& task, float* scratch, float* grad_weights) {
  const Context c(job, scratch, grad_weights);
  const Score score(c);
  float* const gradient = c.state_of(task);
  fill_zero(grad_weights, job.weight_size);
  c.for_groups(task, job.graph.offsets, [&](const Group& group) {
    const float* const m = c.dropout(group);
    recompute_softmax(c, score, group);
    if (group.is_chunk()) {
      copy(c.grad_scores, c.edge_terms(task.first_edge), group.size());
    } else {
      differentiate_sum(c, score, group, m);
    }
    differentiate_softmax(c, score, group, m);
    group.for_spans([&](Span span) {
      if (span.empty()) {
        fill_zero(gradient, c.shape.sum_size());
      } else {
        score.destination_gradient(group, span, gradient, grad_weights);
      }
      if (!group.is_chunk()) write_destination(c, span.node, gradient);
    });
    leave_edge_terms(c, group);
  });
}

template <typename Score>
void source_backward(const Job& job, const Task& task, float* scratch, float* grad_weights) {
  const Context c(job, scratch);
  const Score score(c);
  float* const gradient = c.state_of(task);
  fill_zero(grad_weights, job.weight_size);
  Group{task, {job.transposed.offsets, job.graph.index_type}, c.heads}.for_spans([&](Span span) {
    if (span.empty()) {
      fill_zero(gradient, kSourceRows<Score> * c.shape.sum_size());
    } else {
      score.source_gradient(span, gradient, grad_weights);
    }
    if (task.chunk < 0) write_source<Score>(c, span.node, gradient);
  });
}

/// A gradient is a plain sum over edges, so a hub's is the sum of its chunks'.
template <void (*write)(const Context&, Index, float*), int kRows>
void merge_gradient(const Job& job, const Hub& hub, float* scratch) {
  const Context c(job, scratch);
  const Index size = kRows * c.shape.sum_size();
  fill_zero(c.state, size);
  for (Index i = hub.first_chunk; i < hub.end_chunk; ++i) {
    for (Index at = 0; at < size; at += kLanes) {
      store(c.state + at, load(c.state + at) + load(c.chunk(i) + at));
    }
  }
  write(c, hub.node, c.state);
}

inline void store_weight_gradient(const Job& job, float* sums, float* scratch) {
  const Context c(job, scratch, sums);
  if (c.projector) c.projector.store_gradient(job.edge_projection.gradient);
  for (int number = 0; number < kWeightParts; ++number) {
    const Context::WeightPart part = c.weight_part(number);
    if (part.width == 0) continue;
    c.weight_row<RowWriter>(job.gradients.weights, job.gradients.weight_dtype, number)
        .write_sums(0, part.width == c.shape.width ? c.shape : c.edge_shape, sums + part.sum_start);
  }
}

}  // namespace gatlab::cpu::GATLAB_ISA
