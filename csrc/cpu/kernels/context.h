/// \file
/// \brief One thread's view of a job.
#pragma once

#include "dropout.h"
#include "edges.h"
#include "projection.h"

namespace gatlab::cpu::GATLAB_ISA {

/// How many edges ahead rows are prefetched: enough to cover the wait for main memory.
constexpr Index kLookAhead = kBatchEdges;
/// The bytes of the rows that a group's edges fetch. They are then still in the cache when a
/// second loop reads them.
constexpr Index kGroupBytes = 128 * 1024;

/// The job's buffers as rows and indices, and the thread's scratch memory cut into its parts.
class Context {
  float *const scratch_, *const weight_sums_;
  Index used_ = 0;

  // With no memory it only counts, which is how the size of the scratch memory is found.
  float* take(Index count) {
    const Index start = used_;
    used_ += whole_vectors(count);
    return scratch_ ? scratch_ + start : nullptr;
  }

  struct Take {
    Context* context;
    float* operator()(Index count) const { return context->take(count); }
  };

  // For `[edges, heads]` of one group.
  float* take_numbers() { return take(kTaskEdges * heads + kLanes); }

  RowReader reader(const void* data, Index num_rows, int num_heads, int width) {
    return {{data, job.inputs.dtype, num_rows, num_heads, width}, kBatchEdges, Take{this}};
  }

  RowWriter gradient(void* data, const Shape& of, int max_rows = 1) {
    return {{data, job.gradients.feature_dtype, 0, heads, of.width}, max_rows, Take{this}};
  }

 public:
  /// `weight_sums` is where a backward pass adds up the weights' gradient.
  Context(const Job& the_job, float* scratch, float* weight_sums = nullptr)
      : scratch_(scratch), weight_sums_(weight_sums), job(the_job) {}
  Context(const Context&) = delete;

  Index scratch_size() const { return used_; }

  const Job& job;
  const int heads = job.options.num_heads;
  const Index num_edges = job.graph.num_edges;
  const Index num_sources = job.graph.num_src_nodes, num_destinations = job.graph.num_dst_nodes;
  const Shape shape{heads, job.inputs.node_dim / heads, job.options.concat_heads, Take{this}};
  const Shape edge_shape{heads, job.inputs.edge_dim / heads, true, Take{this}};
  /// The output has all heads, or the one that their mean makes.
  const int output_heads = job.options.concat_heads ? heads : 1;
  const float head_factor = job.options.concat_heads ? 1.0f : 1.0f / heads;
  const AnyActivation activation{job.options};

  const Indices sources{job.graph.indices, job.graph.index_type};
  const RowReader keys = reader(job.inputs.src, num_sources, heads, shape.width);
  const RowReader queries = reader(job.inputs.dst, num_destinations, heads, shape.width);
  const RowReader values = reader(job.inputs.value, num_sources, heads, shape.width);
  const RowReader edge = reader(job.inputs.edge, num_edges, heads, edge_shape.width);
  const Projector projector{job, edge_shape, weight_sums_, Take{this}};
  const RowReader upstream =
      reader(job.gradients.output, num_destinations, output_heads, shape.width);

  const RowWriter output{
      {job.output, job.inputs.dtype, 0, output_heads, shape.width}, 1, Take{this}};
  const RowWriter grad_keys = gradient(job.gradients.src, shape);
  const RowWriter grad_queries = gradient(job.gradients.dst, shape);
  const RowWriter grad_values = gradient(job.gradients.value, shape);
  const RowWriter grad_edges = gradient(job.gradients.edge, edge_shape, kBatchEdges);

  /// Job::query_gradient. With 0 for its rows, narrow heads are copied: the next row may be
  /// another thread's.
  const Matrix query_gradient{job.query_gradient, DataType::kFloat32,
                              shape.width < kLanes ? 0 : num_destinations, heads, shape.width};
  const RowWriter query_gradient_out{query_gradient, 1, Take{this}};
  const RowReader query_gradient_in{query_gradient, 1, Take{this}};

  float* const state = take(job.state_size);
  float* const head_values = take(heads);
  /// Room for a batch of rows, if there are edge features to combine them with.
  float* const spare_rows = take(edge ? kBatchEdges * (shape.size() + kLanes) : 0);
  float* const batch_numbers = take(Index{kBatchEdges} * heads + kLanes);

  /// \name One number per edge and head of a group
  /// @{
  float* const scores = take_numbers();
  float* const weights = take_numbers();
  float* const grad_scores = take_numbers();
  float* const factors = take_numbers();
  float* const of_destination = take_numbers();
  /// @}

  /// Where a part of the weight vector starts: in the caller's vector, and in a row of sums.
  struct WeightPart {
    int width;
    Index start, sum_start;
  };

  WeightPart weight_part(int number) const {
    if (number == 0) return {job.needs.weight_widths[0], 0, 0};
    const WeightPart before = weight_part(number - 1);
    return {job.needs.weight_widths[number], before.start + Index{heads} * before.width,
            before.sum_start + heads * whole_vectors(before.width)};
  }

  /// A part of the weights or of their gradient, as a matrix of one row, and room for a copy of it.
  template <typename Access>
  Access weight_row(const void* vector, DataType dtype, int number) const {
    const WeightPart part = weight_part(number);
    Matrix matrix{nullptr, dtype, 1, heads, part.width};
    matrix.data = static_cast<const char*>(vector) + part.start * matrix.item_bytes();
    return {matrix, 1, [&](Index) { return weight_copies_ + part.start + number * kLanes; }};
  }

  const float* learned(int number) const {
    return weight_row<RowReader>(job.inputs.weights, job.inputs.dtype, number)[0];
  }

  /// The user's id of the edge at a CSC position.
  Index edge_id(Index position) const {
    const Indices ids{job.graph.map_csc_to_coo, job.graph.index_type};
    return ids.data ? ids[position] : position;
  }

  /// Prefetches the source's row of the edge that comes kLookAhead after this one.
  void prefetch_source(const RowReader& matrix, Index position) const {
    if (position + kLookAhead < num_edges) matrix.prefetch_row(sources[position + kLookAhead]);
  }

  /// The rows of a batch's sources. `is_cached` says that the group has read them before.
  const float* const* source_rows(const RowReader& matrix, Batch batch, bool is_cached) const {
    return matrix.gather(batch.count, [&](int e) {
      if (!is_cached) prefetch_source(matrix, batch.begin + e);
      return sources[batch.begin + e];
    });
  }

  /// The features of a batch's edges, or null if there are none.
  const float* const* edge_rows(Batch batch) const {
    return edge_rows(batch, [](Index k) { return k; });
  }

  /// The same for a batch in another order: `position_of(k)` is the CSC position of its edge `k`.
  template <typename PositionOf>
  const float* const* edge_rows(Batch batch, PositionOf position_of) const {
    const auto from = [&](const auto& reader) {
      return reader.gather(batch.count, [&](int e) {
        const Index k = batch.begin + e, ahead = k + kLookAhead;
        if (ahead < num_edges) reader.prefetch_row(edge_id(position_of(ahead)));
        return edge_id(position_of(k));
      });
    };
    return !edge ? nullptr : projector ? from(projector) : from(edge);
  }

  /// `combine(row, features)` for a batch's edges, valid until the next call; or else the rows.
  template <typename Combine>
  const float* const* with_edges(const float* const* rows, Batch batch, Combine combine) const {
    const float* const* const features = edge_rows(batch);
    if (features == nullptr) return rows;
    for (int e = 0; e < batch.count; ++e) {
      float* const to = spare_rows + e * (shape.size() + kLanes);
      shape.for_slots([to, combine, row = rows[e], of_edge = features[e]](Slot at) {
        store(to + at.start, combine(load(row + at.start), load(of_edge + at.start)));
      });
      combined_[e] = to;
    }
    return combined_;
  }

  /// Calls `fill(rows)` with the rows of a batch's edges in their gradient, or with null.
  template <typename Fill>
  void write_edge_gradients(Batch batch, Fill fill) const {
    const auto id_of = [&](int e) { return edge_id(batch.begin + e); };
    const auto fill_rows = [&](float* const* rows) { fill(edge ? rows : nullptr); };
    if (projector) return projector.scatter(batch.count, id_of, fill_rows);
    grad_edges.scatter(edge ? batch.count : 0, id_of, fill_rows);
  }

  /// Calls `body(group)` for the nodes of a task, a few at a time.
  template <typename Body>
  void for_groups(const Task& task, const void* grouping, Body body) const {
    Group group{task, {grouping, job.graph.index_type}, heads};
    const Index fitting = kGroupBytes / (shape.size() * 4);
    const Index max_edges = fitting < kTaskEdges / 4 ? fitting : kTaskEdges / 4;
    for (Task& part = group.nodes; part.first_node < task.end_node;) {
      part.end_node = part.first_node + 1;
      while (part.end_node < task.end_node &&
             group.offsets[part.end_node + 1] - part.first_edge <= max_edges) {
        ++part.end_node;
      }
      if (!group.is_chunk()) part.end_edge = group.offsets[part.end_node];
      body(group);
      part.first_node = part.end_node;
      part.first_edge = part.end_edge;
    }
  }

  /// Calls `body(entry, place)` for each edge and head of a group. `place` is that of the same
  /// number in a caller's `[H, num_edges]` buffer by edge id.
  template <typename Body>
  void for_user_entries(const Group& group, Body body) const {
    for (Index k = group.nodes.first_edge; k < group.nodes.end_edge; ++k) {
      const Index entry = group.entry(k), id = edge_id(k);
      for (int head = 0; head < heads; ++head) body(entry + head, head * num_edges + id);
    }
  }

  /// A group's dropout factors, or null without dropout.
  const float* dropout(const Group& group) const {
    const float* const mask = job.inputs.dropout_mask;
    const bool draws = job.dropout.threshold > 0;
    if (draws) draw_factors(factors, group.nodes.first_edge * heads, group.size(), job.dropout);
    if (mask == nullptr) return draws ? factors : nullptr;
    for_user_entries(group, [&](Index i, Index place) {
      factors[i] = draws ? factors[i] * mask[place] : mask[place];
    });
    return factors;
  }

  /// Where a task builds a node's result. A hub's chunk must outlast the task.
  float* state_of(const Task& task) const { return task.chunk < 0 ? state : chunk(task.chunk); }
  float* chunk(Index number) const { return job.chunks + number * job.state_size; }

  /// What the first backward pass leaves the second about an edge: per head the weight of its
  /// message, and then per head the gradient of its score.
  float* edge_terms(Index position) const { return job.edge_terms + position * 2 * heads; }

 private:
  float* const weight_copies_ = take(job.weight_size + kWeightParts * kLanes);
  mutable const float* combined_[kBatchEdges];
};

/// A batch of the edges out of a source, whose positions are those of the transposed graph.
class Outgoing {
 public:
  Outgoing(const Context& context, Batch the_batch) : c(context), batch(the_batch) {
    for (int e = 0; e < batch.count; ++e) {
      const Index k = batch.begin + e, ahead = k + 2 * kLookAhead;
      if (ahead < c.num_edges) {
        prefetch(c.edge_terms(positions[ahead]));
        prefetch(c.edge_terms(positions[ahead] + 1) - 1);
      }
      terms[e] = c.edge_terms(positions[k]);
    }
  }

  const float* const* destination_rows(const RowReader& matrix) const {
    return matrix.gather(batch.count, [&](int e) {
      const Index k = batch.begin + e;
      if (k + kLookAhead < c.num_edges) matrix.prefetch_row(destinations[k + kLookAhead]);
      return destinations[k];
    });
  }

  /// Null if there are no edge features.
  const float* const* edge_rows() const {
    return c.edge_rows(batch, [&](Index k) { return positions[k]; });
  }

  /// Context::edge_terms of each edge.
  const float* terms[kBatchEdges];

 private:
  const Context& c;
  const Batch batch;
  const Indices positions{c.job.transposed.positions, c.job.graph.index_type};
  const Indices destinations{c.job.transposed.destinations, c.job.graph.index_type};
};

}  // namespace gatlab::cpu::GATLAB_ISA
