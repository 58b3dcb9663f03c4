/// \file
/// \brief GAT and GATv2 as fused, vectorised and threaded CPU kernels.
#pragma once

#include <cstddef>
#include <functional>

#include "gatlab/attention.h"
#include "gatlab/graph.h"

/// \brief The kernels that a laptop trains with.
namespace gatlab::cpu {

/// \defgroup cpu_operations CPU operations
/// \brief Forward and backward passes on the CPU.
///
/// Written with tensor operations, graph attention first copies a row of features for every edge,
/// and then passes over those copies several times. These kernels are *fused*: they read a
/// neighbour's row where it lies, use it and move on. All they store per edge is a few numbers per
/// head. Their time is therefore that of fetching rows from memory in a random order: one pass
/// forward, and two backward.
///
/// No two threads ever add to one number. The work is cut into tasks by a rule that looks at the
/// graph alone, and partial results are added in the order of the tasks. Results are thus the same,
/// bit for bit, for any number of threads. All sums are in fp32, whatever the buffers' type.
/// @{

/// \brief Which equation scores an edge. Everything after the score is shared.
enum class Variant {
  kGat,    ///< `act(w_src . x_j + w_dst . x_i + w_edge . e)`.
  kGatV2,  ///< `w . act(x_j + x_i + e)`.
};

/// \brief Which build of the kernels runs. One source is compiled once for each.
enum class InstructionSet {
  kPortable,  ///< Plain C++, which the compiler vectorises for any processor: SSE2, NEON.
  kAvx2,      ///< AVX2, FMA and F16C: eight floats per instruction, on x86-64 since 2013.
};

/// \brief Tells whether this build has kernels for an instruction set.
/// \param[in] instruction_set The one to ask about.
/// \return Whether they were compiled. Whether the processor runs them is for the caller to know.
bool is_compiled(InstructionSet instruction_set);

/// \brief What a call may use of the machine.
struct Resources {
  /// The most threads to run at once, the calling one included.
  int num_threads = 1;
  /// The kernels to run. The processor must have their instructions.
  InstructionSet instruction_set = InstructionSet::kPortable;
  /// Returns scratch memory for so many floats, which must last until the call returns. It is
  /// called from the calling thread only. From Python it is PyTorch's allocator.
  std::function<float*(std::size_t count)> allocate;
};

/// \brief What a forward pass leaves behind, from which backward recomputes the attention.
struct SavedState {
  /// `[num_edges, H]` by CSC position: GATv2's logits, or GAT's before their activation.
  float* scores = nullptr;
  /// `[num_dst_nodes, 2, H]`: each destination's largest logit, and one over its softmax's sum.
  float* statistics = nullptr;
};

/// \brief A graph's edges grouped by source, in the graph's index type.
///
/// A source's gradient has one term per outgoing edge. Walking these arrays, one thread can
/// *gather* those terms, where walking the CSC arrays many threads would have to *scatter* them.
struct TransposedView {
  /// Where each source's edges start: `[num_src_nodes + 1]`.
  const void* offsets = nullptr;
  /// The CSC position of each edge: `[num_edges]`.
  const void* positions = nullptr;
  /// The destination of each edge: `[num_edges]`.
  const void* destinations = nullptr;
};

/// \brief Computes graph attention, in one pass over the edges.
///
/// For each destination it scores the incoming edges, takes their softmax, and adds up the
/// sources' rows. A hub's edges are cut into pieces for different threads. Each piece subtracts its
/// own largest logit, and the pieces are rescaled to a common one when they are joined.
///
/// \param[in] variant GAT or GATv2.
/// \param[in] resources Threads, instruction set and scratch memory.
/// \param[in] graph The edges. The reverse arrays are not read.
/// \param[in] options Heads and activation.
/// \param[in] inputs Features, weights and dropout mask.
/// \param[out] output `[num_dst_nodes, D]`, or `[num_dst_nodes, F]` for the mean of the heads.
/// \param[out] attention `[H, num_edges]` by the user's edge id, after dropout; or null.
/// \param[out] saved Receives what attention_backward() needs.
/// \throws std::invalid_argument if the heads do not divide the widths, or the instruction set is
///   not compiled.
void attention_forward(Variant variant, const Resources& resources, const GraphView& graph,
                       const AttentionOptions& options, const AttentionInputs& inputs, void* output,
                       float* attention, const SavedState& saved);

/// \brief Computes the gradients of attention_forward(), in two passes over the edges.
///
/// The first pass walks the edges by destination. It takes the gradient back through the weighted
/// sum and the softmax, which yields the gradients of the destinations and the edges, and leaves
/// two numbers per edge and head. The second walks them by source and gathers the sources'
/// gradients from those numbers.
///
/// \param[in] variant As in the forward pass.
/// \param[in] resources Threads, instruction set and scratch memory.
/// \param[in] graph As in the forward pass.
/// \param[in] transposed The same edges, grouped by source.
/// \param[in] options As in the forward pass.
/// \param[in] inputs As in the forward pass.
/// \param[in] saved What the forward pass wrote.
/// \param[in,out] gradients The upstream gradients, and buffers for the results. If `dst` is null,
///   the destinations are the first sources, and their gradient is added to `src` before rounding.
/// \throws std::invalid_argument as attention_forward() does.
void attention_backward(Variant variant, const Resources& resources, const GraphView& graph,
                        const TransposedView& transposed, const AttentionOptions& options,
                        const AttentionInputs& inputs, const SavedState& saved,
                        const AttentionGradients& gradients);

/// @}

}  // namespace gatlab::cpu
