/// \file
/// \brief The aggregation of a relational graph convolution (R-GCN), on cuDNN's kernels.
#pragma once

#include "gatlab/cudnn/operations.h"

namespace gatlab::cudnn {

/// \defgroup cudnn_relations cuDNN's aggregation by edge type
/// \brief One sum for each edge type, and a few mixtures of those sums.
///
/// R-GCN gives each edge type its own weight matrix. To save parameters, each matrix is a mixture
/// of a few shared matrices, the *bases*. These functions mix the neighbours' rows instead. The
/// caller multiplies by the bases afterwards, which is the "post" in the name.
///
/// The rules of \ref cudnn_operations hold here too. All features are fp32. Both functions need
/// cuDNN 9.29.
/// @{

/// \brief The inputs and settings of one call. Backward must get the same ones as forward.
struct RelationInputs {
  const float* node;          ///< `[num_src_nodes, dim]`.
  const std::int32_t* types;  ///< Each edge's type, by CSC position. It is not checked.
  const float* coefficients;  ///< `[num_types, num_bases]`. Null gives each type its own basis.
  int dim;                    ///< The width of a node's features.
  int num_types;              ///< Every type must be below this.
  int num_bases;              ///< Without coefficients, this is `num_types`.
  bool concat_own;            ///< Whether destination `i` appends row `i` of `node`.
  bool norm_by_edge_type;     ///< Whether each type's sum becomes a mean.
};

/// \brief For each destination and basis, sums the sources' rows times their type's coefficient.
/// \param[in] library The cuDNN to call.
/// \param[in] stream The stream to queue the work on.
/// \param[in] graph The edges, at least one. Only `offsets` and `indices` are read.
/// \param[in] inputs Features, types and coefficients.
/// \param[out] output `[num_dst_nodes, dim * (num_bases + concat_own)]`.
/// \throws LoadError if the library is older than cuDNN 9.29.
/// \throws CallError if cuDNN refuses the call.
/// \python \py{agg_hg_basis_post}, with `backend="cudnn"`
/// \lessons \lesson{08_inside_the_binding}
void agg_hg_basis_post_forward(const Library& library, abi::Stream stream, const GraphView& graph,
                               const RelationInputs& inputs, float* output);

/// \brief Computes the gradients of agg_hg_basis_post_forward(), with atomic sums.
/// \param[in] library The cuDNN to call.
/// \param[in] stream The stream to queue the work on.
/// \param[in] graph As in the forward pass.
/// \param[in] inputs As in the forward pass.
/// \param[in] grad_output The gradient of the output.
/// \param[out] grad_node Is overwritten.
/// \param[out] grad_coefficients Is overwritten. Null if there are no coefficients.
/// \throws LoadError if the library is older than cuDNN 9.29.
/// \throws CallError if cuDNN refuses the call.
/// \python \py{agg_hg_basis_post}, with `backend="cudnn"`
/// \lessons \lesson{08_inside_the_binding}
void agg_hg_basis_post_backward(const Library& library, abi::Stream stream, const GraphView& graph,
                                const RelationInputs& inputs, const float* grad_output,
                                float* grad_node, float* grad_coefficients);

/// @}

}  // namespace gatlab::cudnn
