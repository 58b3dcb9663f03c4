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

/// The floats in one vector. In the kernels' own rows each head is padded to a multiple of it.
constexpr int kLanes = 8;
/// A task gets about this many edges, and a node with more is a hub. It must not depend on the
/// number of threads, since it fixes the order of the sums.
constexpr Index kTaskEdges = 1024;

/// One thread's unit of work: a run of whole nodes, or one piece of a hub's edges.
struct Task {
  Index first_node, end_node;
  Index first_edge, end_edge;
  Index piece;        ///< Its row in Job::pieces, or -1 for whole nodes.
  Index first_piece;  ///< The row of the same hub's first piece.
};

/// A node whose edges are spread over several tasks.
struct Hub {
  Index node, first_piece, end_piece;
};

/// One call: its arguments, and its scratch memory, which is all fp32.
struct Job {
  Variant variant;
  GraphView graph;
  AttentionOptions options;
  AttentionInputs inputs;
  SavedState saved;
  void* output;
  float* attention;
  TransposedView transposed;
  AttentionGradients gradients;

  Index row_size;     ///< A padded row of node features.
  Index state_size;   ///< A padded row, and then two numbers per head.
  Index weight_size;  ///< The padded weights.

  float* pieces;         ///< `[pieces, state_size]`: the hubs' partial results.
  float* source_scores;  ///< GAT, `[num_src_nodes, H]`: `w_src . x_j`.
  float* piece_deltas;   ///< `[pieces, H]`: see `differentiate_sum`.
  float* edge_terms;     ///< `[num_edges, 2, H]`: what the first backward pass leaves the second.
  float* carry;  ///< `[num_dst_nodes, D]`: the destinations' gradient on its way into the sources'.
};

/// Each kernel does one task or hub with one thread's scratch memory.
struct Kernels {
  using OnTask = void (*)(const Job& job, const Task& task, float* scratch);
  using OnHub = void (*)(const Job& job, const Hub& hub, float* scratch);
  /// Also writes the task's share of the weights' gradient, padded.
  using Backward = void (*)(const Job& job, const Task& task, float* scratch, float* grad_weights);

  Index (*scratch_size)(const Job& job);
  void (*score_sources)(const Job& job, Index first_node, Index end_node, float* scratch);
  OnTask forward;
  OnHub join_forward;
  OnTask write_attention;
  OnTask begin_hub_backward;
  Backward destination_backward;
  OnHub join_destination;
  Backward source_backward;
  OnHub join_source;
  void (*store_weight_gradient)(const Job& job, const float* padded);
};

namespace portable {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}

}  // namespace gatlab::cpu
