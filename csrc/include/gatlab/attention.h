/// \file
/// \brief The arguments of graph attention, shared by GAT and GATv2 and by every native backend.
#pragma once

#include "gatlab/data_type.h"

namespace gatlab {

/// \defgroup attention Attention arguments
/// \brief What an attention call reads and writes.
///
/// A node has `D = H * F` features: `H` heads of width `F`, side by side. Each head scores every
/// edge `j>i`, takes a softmax of the scores over the edges into `i`, and sums the `x_j` with
/// those weights. GAT and GATv2 differ in the score alone:
///
/// \code{.unparsed}
/// GAT:    act(w_src . x_j + w_dst . x_i + w_edge . e)
/// GATv2:  w . act(x_j + x_i + e)
/// \endcode
///
/// Every buffer is dense and row-major. Native code sees an address and no strides, so a
/// transposed or sliced tensor must be copied before its address is taken.
/// @{

/// \brief The function `act` in an edge's score.
enum class Activation {
  kLinear,     ///< `z`.
  kRelu,       ///< `max(z, 0)`.
  kSigmoid,    ///< `1 / (1 + exp(-z))`.
  kTanh,       ///< `tanh(z)`.
  kElu,        ///< `z` above 0, `exp(z) - 1` below.
  kScalar,     ///< `alpha * z`.
  kLeakyRelu,  ///< `z` above 0, `alpha * z` below: the choice of both papers.
};

/// \brief The settings of one attention call. Backward must get the same ones as forward.
struct AttentionOptions {
  /// The number of heads `H`. It must divide both feature widths.
  int num_heads = 1;
  /// Whether a row of the output holds all heads (width `D`) or their mean (width `F`).
  bool concat_heads = true;
  /// The activation in an edge's score.
  Activation activation = Activation::kLeakyRelu;
  /// The `alpha` of Activation::kScalar and Activation::kLeakyRelu.
  float activation_alpha = 0.2f;
};

/// \brief The buffers that attention reads, in the forward and again in the backward pass.
struct AttentionInputs {
  /// The senders' features `x_j`: `[num_src_nodes, D]`. They are scored and also summed.
  const void* src = nullptr;
  /// The receivers' features `x_i`: `[num_dst_nodes, D]`. They are only scored. May equal `src`.
  const void* dst = nullptr;
  /// The edges' features `e`, by the user's edge id: `[num_edges, edge_dim]`, or null.
  const void* edge = nullptr;
  /// The learned vector. GAT: `[2 * D + edge_dim]`, which is `w_src`, `w_dst` and `w_edge` in a
  /// row. GATv2: `[D]`.
  const void* weights = nullptr;
  /// Factors for the attention after its softmax, by the user's edge id: `[H, num_edges]`, or null.
  /// For dropout with probability `p` each is 0 or `1 / (1 - p)`.
  const float* dropout_mask = nullptr;
  /// `D`, the width of `src` and `dst`.
  int node_dim = 0;
  /// The width of `edge`: 0 without edge features, and otherwise `D` for GATv2.
  int edge_dim = 0;
  /// The element type of `src`, `dst`, `edge` and `weights`, and of the output.
  DataType dtype = DataType::kFloat32;
};

/// \brief The gradients that enter a backward pass, and the buffers for those that leave it.
///
/// Each has the shape of the thing that it is the gradient of. The buffers that are written need
/// not be zeroed first.
struct AttentionGradients {
  /// Read: the gradient of the output, in the inputs' type.
  const void* output = nullptr;
  /// Read: the gradient of the attention after dropout, or null if the loss does not use it.
  const float* attention = nullptr;
  /// Written: the gradient of AttentionInputs::src. A source collects one term per outgoing edge.
  void* src = nullptr;
  /// Written: the gradient of AttentionInputs::dst.
  void* dst = nullptr;
  /// Written: the gradient of AttentionInputs::edge. Null exactly when that is null.
  void* edge = nullptr;
  /// Written: the gradient of AttentionInputs::weights. Every edge of the graph adds to it, so it
  /// is the first to suffer from 16-bit sums.
  void* weights = nullptr;
  /// The element type of `src`, `dst` and `edge`: that of the inputs, or fp32.
  DataType feature_dtype = DataType::kFloat32;
  /// The element type of `weights`: that of the inputs, or fp32.
  DataType weight_dtype = DataType::kFloat32;
};

/// @}

}  // namespace gatlab
