/// \file
/// \brief The kernels behind gatlab::cpu::contract and gatlab::cpu::edge_softmax.
#pragma once

#include "backward.h"

namespace gatlab::cpu::GATLAB_ISA {

/// Where an edge's numbers start in an `[edges, heads]` buffer by edge id. The ids come in no
/// order, so this also prefetches those of a later edge.
template <typename Number>
Number* numbers_of(const Context& c, Number* buffer, Index position) {
  const Index ahead = position + 2 * kLookAhead;
  if (ahead < c.num_edges) prefetch(buffer + c.edge_id(ahead) * c.heads);
  return buffer + c.edge_id(position) * c.heads;
}

inline void copy_heads(const Context& c, float* to, const float* from) {
  for (int head = 0; head < c.heads; head += kLanes) {
    const int lanes = lanes_from(head, c.heads);
    store(to + head, load(from + head, lanes), lanes);
  }
}

/// The gate is the job's edge features, and each result is the gradient of its factor.
inline void contract(const Job& job, const Task& task, float* scratch) {
  const Context c(job, scratch);
  float *const sum = c.state_of(task), *const ones = c.head_values;
  for (int head = 0; head < c.heads; ++head) ones[head] = 1;
  Group{task, {job.graph.offsets, job.graph.index_type}, c.heads}.for_spans([&](Span span) {
    const float* const query = c.queries ? c.queries[span.node] : nullptr;
    span.for_batches([&](Batch batch) {
      const float* weights[kBatchEdges];
      for (int e = 0; e < batch.count; ++e) {
        weights[e] = job.edge_numbers ? numbers_of(c, job.edge_numbers, batch.begin + e) : ones;
      }
      const float* const* const keys = c.keys ? c.source_rows(c.keys, batch, false) : nullptr;
      const float* const* const rows =
          keys ? c.with_edges(keys, batch, [](Vec key, Vec gate) { return key * gate; })
               : c.edge_rows(batch);

      if (c.grad_queries) {
        c.shape.sum_edges(
            batch.count,
            [&weights, rows](Vec& total, int e, Slot at) {
              total = fma(weights[e][at.head], load(rows[e] + at.start), total);
            },
            [=](Vec total, Slot at) { batch.add(sum + at.sum, total); });
      }
      if (job.edge_results) {
        c.shape.dots(c.batch_numbers, batch.count, query, rows);
        for (int e = 0; e < batch.count; ++e) {
          copy_heads(c, numbers_of(c, job.edge_results, batch.begin + e),
                     c.batch_numbers + e * c.heads);
        }
      }
      const auto id_of = [&](int e) { return c.edge_id(batch.begin + e); };
      c.grad_edges.scatter(c.grad_edges ? batch.count : 0, id_of, [&](float* const* to) {
        for (int e = 0; c.grad_edges && e < batch.count; ++e) {
          c.shape.for_slots([=, weight = weights[e]](Slot at) {
            const Vec product = load(query + at.start) * weight[at.head];
            store(to[e] + at.start, keys ? product * load(keys[e] + at.start) : product);
          });
        }
      });
    });
    if (c.grad_queries && task.chunk < 0) c.grad_queries.write_sums(span.node, c.shape, sum);
  });
}

inline void merge_contraction(const Job& job, const Hub& hub, float* scratch) {
  if (job.gradients.dst) merge_gradient<write_destination, 1>(job, hub, scratch);
}

/// With this score and no output, the forward pass of attention is a softmax and nothing more.
class GivenLogits : public ScoreDefaults {
 public:
  using ScoreDefaults::ScoreDefaults;

  void score(const Group& group, Span span) const {
    for (Index k = span.begin; k < span.end; ++k) {
      copy_heads(c, c.scores + group.entry(k), numbers_of(c, c.job.edge_numbers, k));
    }
  }
};

inline void write_softmax(const Job& job, const Task& task, float* scratch) {
  const Context c(job, scratch);
  c.for_groups(task, job.graph.offsets, [&](const Group& group) {
    recompute_softmax(c, GivenLogits(c), group);
    for (Index k = group.nodes.first_edge; k < group.nodes.end_edge; ++k) {
      copy_heads(c, numbers_of(c, job.attention, k), c.weights + group.entry(k));
    }
  });
}

}  // namespace gatlab::cpu::GATLAB_ISA
