/// \file
/// \brief Graph attention as fused, vectorised and threaded CPU kernels.
#pragma once

#include <cstddef>
#include <cstdint>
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
  kGat,         ///< `act(w_src . x_j + w_dst . x_i + w_edge . e)`.
  kGatV2,       ///< `w . act(x_j + x_i + e)`.
  kDotProduct,  ///< `weight * q_i . (k_j + e) / sqrt(F) + bias`.
};

/// \brief Which build of the kernels runs. One source is compiled once for each.
enum class InstructionSet {
  kPortable,  ///< Plain C++, which the compiler vectorises for any processor: SSE2, NEON.
  kAvx2,      ///< AVX2, FMA and F16C: eight floats per instruction, on x86-64 since 2013.
};

/// \brief Tells whether this build has kernels for an instruction set.
/// \param[in] instruction_set The one to ask about.
/// \return Whether they were compiled. Whether the processor runs them is for the caller to know.
/// \python \py{backend_status}, which names the instruction set that was chosen
/// \lessons \lesson{08_inside_the_binding}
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
  /// `[num_edges, H]` by CSC position: the logits; for GAT, before their activation.
  float* scores = nullptr;
  /// `[num_dst_nodes, 2, H]`: each destination's largest logit, and one over its softmax's sum.
  float* statistics = nullptr;
};

/// \brief Dropout of the attention that needs no mask: each pass computes the factors it needs.
///
/// Each entry of `[num_edges, H]`, by CSC position, gets a 16-bit number: a hash of the seed and
/// the entry's index. The GPU kernels use the same hash, so they drop the same edges for a seed.
struct Dropout {
  /// An entry whose number is below this is dropped: `round(65536 * p)`. With 0, none is drawn.
  std::int32_t threshold = 0;
  /// The factor of the entries that stay: `1 / (1 - p)`.
  float scale = 1;
  /// Backward must get the same one as forward.
  std::uint64_t seed = 0;
};

/// \brief A linear layer for a few features per edge, which each pass applies as it goes.
///
/// Projected, the edges' rows would be the largest buffer of a call, and so would their gradient.
/// With this, neither is stored. AttentionInputs::edge is then `[num_edges, width]` in fp32, and
/// AttentionInputs::edge_dim the width after the projection.
struct EdgeProjection {
  /// The largest `width`: each feature takes one of the processor's registers.
  static constexpr int kMaxFeatures = 8;
  /// The smallest width of a head after the projection: one whole vector.
  static constexpr int kMinHeadWidth = 8;

  /// `[width, edge_dim]`, or null for no projection.
  const float* weight = nullptr;
  /// The number of features that an edge is given with.
  int width = 0;
  /// `[width, edge_dim]`: backward writes the weight's gradient here, and none for the edges.
  float* gradient = nullptr;
};

/// \brief A graph's edges grouped by source, in the graph's index type.
///
/// A source's gradient has one term per outgoing edge. With these arrays, one thread can
/// *gather* those terms. With the CSC arrays, many threads would have to *scatter* them.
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
/// For each destination it scores the incoming edges, takes their softmax, and adds up their
/// messages. A hub's edges are cut into chunks for different threads. Each chunk subtracts its
/// own largest logit, and the chunks are rescaled to a common one when they are merged.
///
/// A logit of minus infinity masks its edge. A destination whose edges are all masked gets zeros.
///
/// \param[in] variant The score.
/// \param[in] resources Threads, instruction set and scratch memory.
/// \param[in] graph The edges. The reverse arrays are not read.
/// \param[in] options Heads and activation.
/// \param[in] inputs Features, weights and dropout mask.
/// \param[out] output `[num_dst_nodes, D]`, or `[num_dst_nodes, F]` for the mean of the heads.
/// \param[out] attention `[H, num_edges]` by the user's edge id, or null. It is that after
///   dropout for GAT and GATv2, and that before for the dot product.
/// \param[out] saved Receives what attention_backward() needs.
/// \param[in] dropout Applied besides AttentionInputs::dropout_mask.
/// \param[in] edge_projection Applied to AttentionInputs::edge.
/// \throws std::invalid_argument if the inputs do not suit the heads or the score, or the
///   instruction set is not compiled.
/// \python \py{mha_gat}, \py{mha_gat_v2}, \py{mha_simple}, with `backend="cpu"`
/// \lessons \lesson{02_attention_by_hand}
void attention_forward(Variant variant, const Resources& resources, const GraphView& graph,
                       const AttentionOptions& options, const AttentionInputs& inputs, void* output,
                       float* attention, const SavedState& saved, const Dropout& dropout = {},
                       const EdgeProjection& edge_projection = {});

/// \brief Computes the gradients of attention_forward(), in two passes over the edges.
///
/// The first pass visits the edges by destination. It takes the gradient back through the weighted
/// sum and the softmax, which yields the gradients of the destinations and the edges, and leaves
/// two numbers per edge and head. The second visits them by source and gathers the sources'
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
/// \param[in] dropout As in the forward pass.
/// \param[in,out] edge_projection As in the forward pass, with a buffer for its gradient.
/// \throws std::invalid_argument as attention_forward() does.
/// \python \py{mha_gat}, \py{mha_gat_v2}, \py{mha_simple}, with `backend="cpu"`
/// \lessons \lesson{06_backward_and_determinism}
void attention_backward(Variant variant, const Resources& resources, const GraphView& graph,
                        const TransposedView& transposed, const AttentionOptions& options,
                        const AttentionInputs& inputs, const SavedState& saved,
                        const AttentionGradients& gradients, const Dropout& dropout = {},
                        const EdgeProjection& edge_projection = {});

/// @}

}  // namespace gatlab::cpu
