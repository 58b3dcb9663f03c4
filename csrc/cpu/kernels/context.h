/// \file
/// \brief One thread's view of a job.
#pragma once

#include "rows.h"

namespace gatlab::cpu::GATLAB_ISA {

/// How many edges ahead rows are prefetched: enough to cover the wait for main memory.
constexpr Index kLookAhead = 8;

/// A run of one node's edges, no longer than kTaskEdges.
struct Span {
  Index node, begin, end;
};

/// The job's buffers as rows and indices, and the thread's scratch memory cut into its parts.
class Context {
  float* free_;
  Index used_ = 0;

  // With no memory it only counts, which is how the size of the scratch memory is found.
  float* take(Index count) {
    used_ += (count + kLanes - 1) / kLanes * kLanes;
    return free_ ? free_ + used_ - (count + kLanes - 1) / kLanes * kLanes : nullptr;
  }

 public:
  Context(const Job& the_job, float* scratch) : free_(scratch), job(the_job) {}

  Index scratch_size() const { return used_; }

  /// Another view of the caller's memory, with a stage of its own.
  Rows rows(const void* data, DataType dtype, Shape of, Index skip = 0) {
    return Rows(data, dtype, of, take(of.size()), skip);
  }

  const Job& job;
  const int heads = job.options.num_heads;
  const Index num_edges = job.graph.num_edges;
  const Shape shape{heads, job.inputs.node_dim / heads};
  const Shape edge_shape{heads, job.inputs.edge_dim / heads};
  /// An output row, or the one head that their mean makes.
  const Shape output_shape{job.options.concat_heads ? heads : 1, shape.width};
  const float head_share = job.options.concat_heads ? 1.0f : 1.0f / heads;
  const AnyActivation activation{job.options};

  const Indices sources{job.graph.indices, job.graph.index_type};
  const Rows src = rows(job.inputs.src, job.inputs.dtype, shape);
  const Rows dst = rows(job.inputs.dst, job.inputs.dtype, shape);
  const Rows edge = rows(job.inputs.edge, job.inputs.dtype, edge_shape);
  const Rows upstream = rows(job.gradients.output, job.inputs.dtype, output_shape);
  const Rows carry = rows(job.carry, DataType::kFloat32, shape);
  /// GATv2's weights are the first part alone.
  const Rows weight_parts[3] = {
      rows(job.inputs.weights, job.inputs.dtype, shape),
      rows(job.inputs.weights, job.inputs.dtype, shape,
           job.variant == Variant::kGat ? job.inputs.node_dim : 0),
      rows(job.inputs.weights, job.inputs.dtype, edge_shape,
           job.variant == Variant::kGat ? 2 * Index{job.inputs.node_dim} : 0)};

  float* const state = take(job.state_size);
  float* const spare_row = take(shape.size() + edge_shape.size());
  float* const head_values = take(heads);
  float* const head_totals = take(heads);
  float* const edge_values = take(kTaskEdges * heads);

  /// The user's id of the edge at a CSC position.
  Index edge_id(Index position) const {
    const Indices ids{job.graph.map_csc_to_coo, job.graph.index_type};
    return ids.data ? ids[position] : position;
  }

  /// Several heads' entries for one edge, from an `[H, num_edges]` buffer in the user's order.
  Vec user_column(const float* buffer, Index position, int head, int lanes) const {
    float column[kLanes] = {};
    const float* const first = buffer + head * num_edges + edge_id(position);
    for (int i = 0; i < lanes; ++i) column[i] = first[i * num_edges];
    return load(column);
  }

  Vec dropout(Index position, int head, int lanes) const {
    const float* const mask = job.inputs.dropout_mask;
    return mask ? user_column(mask, position, head, lanes) : Vec(1.0f);
  }

  /// Prefetches the source's row of the edge that comes kLookAhead after this one.
  void prefetch_source(Index position) const {
    if (position + kLookAhead < num_edges) src.prefetch_row(sources[position + kLookAhead]);
  }

  /// The gradient of a destination's output as a full row: a mean's reaches every head.
  const float* upstream_row(Index node) const {
    const float* const row = upstream[node];
    if (job.options.concat_heads) return row;
    shape.for_vectors([&](int head, Index at) {
      store(upstream_copies_ + at, load(row + at - Index{head} * shape.padded) * head_share);
    });
    return upstream_copies_;
  }

  /// Calls `body(span)` for each node of a task.
  template <typename Body>
  void for_spans(const Task& task, const void* grouping, Body body) const {
    if (task.piece >= 0) return body(Span{task.first_node, task.first_edge, task.end_edge});
    const Indices offsets{grouping, job.graph.index_type};
    for (Index node = task.first_node; node < task.end_node; ++node) {
      body(Span{node, offsets[node], offsets[node + 1]});
    }
  }

  /// Where a task builds a node's result. A hub's piece must outlast the task.
  float* state_of(const Task& task) const { return task.piece < 0 ? state : piece(task.piece); }
  float* piece(Index number) const { return job.pieces + number * job.state_size; }

  /// An edge's saved scores, one per head.
  float* scores(Index position) const { return job.saved.scores + position * heads; }
  /// An edge's attention after dropout, and the gradient of its score: set by the backward pass.
  float* weight(Index position) const { return job.edge_terms + position * 2 * heads; }
  float* grad_score(Index position) const { return weight(position) + heads; }

 private:
  float* const upstream_copies_ = take(shape.size());
};

}  // namespace gatlab::cpu::GATLAB_ISA
