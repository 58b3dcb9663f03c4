/// \file
/// \brief The aggregation of a relational graph convolution (R-GCN), on cuDNN's kernels.
#pragma once

#include "gatlab/cudnn/operations.h"

namespace gatlab::cudnn {

/// \defgroup cudnn_relations cuDNN's aggregation by edge type
/// \brief One sum for each edge type, and a few mixtures of those sums.
///
/// R-GCN gives each edge type its own weight matrix. To save parameters, each matrix is a mixture
/// of a few shared matrices, the *bases*. This function mixes the neighbours' rows instead. The
/// caller multiplies by the bases afterwards, which is the "post" in the name.
///
/// The rules of \ref cudnn_operations hold here too. It needs fp32 features and cuDNN 9.29.
/// @{

/// \brief The buffers and settings of one call. Backward must get the same inputs as forward.
struct RelationCall {
  const float* node;          ///< `[num_src_nodes, dim]`.
  const std::int32_t* types;  ///< Each edge's type, by CSC position. It is not checked.
  const float* coefficients;  ///< `[num_types, num_bases]`. Null gives each type its own basis.
  /// `[num_dst_nodes, dim * (num_bases + concat_own)]`. Backward reads its gradient from here.
  float* output;
  float* grad_node;          ///< Backward overwrites it.
  float* grad_coefficients;  ///< Backward overwrites it. Null if there are no coefficients.
  int dim;                   ///< The width of a node's features.
  int num_types;             ///< Every type must be below this.
  int num_bases;             ///< Without coefficients, this is `num_types`.
  bool concat_own;           ///< Whether destination `i` appends row `i` of `node`.
  bool norm_by_edge_type;    ///< Whether each type's sum becomes a mean.
};

/// \brief For each destination and basis, sums the sources' rows times their type's coefficient.
/// \param[in] library The cuDNN to call.
/// \param[in] stream The stream to queue the work on.
/// \param[in] graph The edges, at least one. Only `offsets` and `indices` are read.
/// \param[in] call The buffers and settings.
/// \param[in] backward Whether to compute the gradients instead. Their sums are atomic.
/// \throws LoadError if the library is older than cuDNN 9.29.
/// \throws CallError if cuDNN refuses the call.
/// \python \py{agg_hg_basis_post}, with `backend="cudnn"`
/// \lessons \lesson{08_inside_the_binding}
void agg_hg_basis_post(const Library& library, abi::Stream stream, const GraphView& graph,
                       const RelationCall& call, bool backward);

/// @}

}  // namespace gatlab::cudnn
