/// \file
/// \brief What the driver hands to the kernels.
///
/// Plain data only. The kernels are compiled once per instruction set, and of an inline function
/// that both builds used, the linker might keep the AVX2 copy for a processor without AVX2.
#pragma once

#include <cstdint>

#include "gatlab/cpu/operations.h"

namespace gatlab::cpu {

using Index = std::int64_t;

/// The floats in one vector. In the kernels' rows of sums, each head has a multiple of it.
constexpr int kLanes = 8;
/// A task gets up to about this many edges, and a node with more is a hub. It must not depend on
/// the number of threads, since it fixes the order of the sums.
constexpr Index kTaskEdges = 1024;
/// The most parts that a score's weight vector has: for sources, destinations and edges.
constexpr int kWeightParts = 3;

/// One thread's unit of work: a run of whole nodes, or one chunk of a hub's edges.
struct Task {
  Index first_node, end_node;
  Index first_edge, end_edge;
  Index chunk;        ///< Its row in Job::chunks, or -1 for whole nodes.
  Index first_chunk;  ///< The row of the same hub's first chunk.
};

/// A node whose edges are spread over several tasks.
struct Hub {
  Index node, first_chunk, end_chunk;
};

/// What a score asks of the driver.
struct Needs {
  /// What is wrong with the inputs for this score, or null.
  const char* error = nullptr;
  /// The weight vector is a row of parts. These are their features per head; 0 for no part.
  int weight_widths[kWeightParts] = {};
};

/// One call: its arguments, and its scratch memory, which is all fp32.
struct Job {
  GraphView graph;
  AttentionOptions options;
  AttentionInputs inputs;
  SavedState saved;
  void* output;
  float* attention;
  TransposedView transposed;
  AttentionGradients gradients;
  Dropout dropout;
  EdgeProjection edge_projection;
  Needs needs;
  /// `[num_edges, H]` by edge id: what a Step is given, and the dot products that it gives.
  const float* edge_numbers;
  float* edge_results;

  Index
      state_size;  ///< A node's partial result: one or two rows of sums, and two numbers per head.
  Index weight_size;  ///< The weights as a row of sums, and last the edges' projection.

  float* chunks;        ///< `[chunks, state_size]`: the hubs' partial results.
  float* chunk_deltas;  ///< `[chunks, H]`: see `begin_hub_backward`.
  /// `[nodes, H]` and a spare vector: what Kernels::prepare_nodes computes.
  float *source_terms, *destination_terms;
  /// `[num_edges, 2, H]` and a spare vector: what the first backward pass leaves the second.
  float* edge_terms;
  /// `[num_dst_nodes, D]`, if the destinations are the first sources: their gradient as queries,
  /// which the second backward pass adds to their gradient as keys.
  float* query_gradient;
};

/// The kernels of one score or step. Each does one task or hub with one thread's scratch memory.
struct Kernels {
  using OnTask = void (*)(const Job& job, const Task& task, float* scratch);
  using OnHub = void (*)(const Job& job, const Hub& hub, float* scratch);
  /// Also writes the task's partial sum of the weights' gradient, as a row of sums.
  using Backward = void (*)(const Job& job, const Task& task, float* scratch, float* grad_weights);

  Needs (*needs)(const AttentionInputs& inputs, int heads);
  bool value_is_key;
  Index (*scratch_size)(const Job& job);
  /// Null unless a part of the score depends on one node alone.
  void (*prepare_nodes)(const Job& job, Index first_node, Index end_node, float* scratch);
  OnTask forward;
  OnHub merge_forward;
  OnTask write_attention = nullptr;
  OnTask begin_hub_backward = nullptr;
  Backward destination_backward = nullptr;
  OnHub merge_destination = nullptr;
  Backward source_backward = nullptr;
  OnHub merge_source = nullptr;
  void (*store_weight_gradient)(const Job& job, float* sums, float* scratch) = nullptr;
};

enum class Step { kContract, kSoftmax };

namespace portable {
const Kernels& kernels_for(Variant variant);
const Kernels& kernels_for(Step step);
}  // namespace portable
namespace avx2 {
const Kernels& kernels_for(Variant variant);
const Kernels& kernels_for(Step step);
}  // namespace avx2

}  // namespace gatlab::cpu
