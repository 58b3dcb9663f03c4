/// \file
/// \brief The binary interface of cuDNN's graph operations, declared without cuDNN's headers.
#pragma once

#include <cstdint>

/// \brief CUDA's stream object. Only its address is ever used.
struct CUstream_st;

/// \brief What a call into `libcudnn_ext.so.9` looks like to the processor.
namespace gatlab::cudnn::abi {

/// \defgroup cudnn_abi cuDNN's binary interface
/// \brief Types that match cuDNN's bit for bit.
///
/// A C function does not know the names that its caller used. It needs the right values in the
/// right registers, and the fields of a struct at the right offsets. Declaring those here lets
/// gatlab build on a machine without CUDA. Nothing warns of a mistake in such a declaration, so a
/// test compiles this file beside NVIDIA's header and compares every size, offset, value and
/// signature.
/// @{

/// \brief A queue of GPU work (`cudaStream_t`). Null is the default stream.
using Stream = CUstream_st*;

/// \brief The results that gatlab has advice for (`cudnnStatus_t`). The thousands give the kind.
enum class Status : int {
  kSuccess = 0,                      ///< The kernels are queued; they may not have run yet.
  kNotInitialized = 1001,            ///< The calling thread has no CUDA context.
  kBadParam = 2000,                  ///< An argument was refused.
  kNotSupported = 3000,              ///< Also the result when NVRTC or its headers are missing.
  kArchMismatch = 3007,              ///< The GPU is older than compute capability 8.0.
  kSharedMemoryInsufficient = 3010,  ///< A row is too wide for a thread block's shared memory.
  kInternalError = 4000,             ///< Also the result when there is no GPU.
  kCompilationFailed = 4001,         ///< NVRTC could not compile a kernel.
  kExecutionFailed = 5000,           ///< A kernel could not be launched.
};

/// \brief The element types that the graph operations accept (`cudnnDataType_t`).
enum class DataType : int {
  kFloat = 0,     ///< fp32 features.
  kHalf = 2,      ///< fp16 features.
  kInt32 = 4,     ///< 32-bit indices.
  kBFloat16 = 9,  ///< bf16 features.
  kInt64 = 10,    ///< 64-bit indices.
};

/// \brief cuDNN's codes for gatlab::Reduction (`cudnnGnnAggOp_t`).
enum class Reduction : int {
  kSum = 0,   ///< Sum.
  kMean = 1,  ///< Mean.
  kMax = 2,   ///< Maximum.
  kMin = 3,   ///< Minimum.
};

/// \brief cuDNN's codes for gatlab::Activation (`cudnnGnnActivationOp_t`).
enum class Activation : int {
  kLinear = 0,     ///< Identity.
  kRelu = 1,       ///< Its slope at exactly 0 is 0.
  kSigmoid = 2,    ///< Logistic function.
  kTanh = 3,       ///< Hyperbolic tangent.
  kElu = 4,        ///< Ignores `alpha`.
  kScalar = 5,     ///< Multiplies by `alpha`.
  kLeakyRelu = 6,  ///< Needs `alpha > 0`. Its slope at exactly 0 is 1, where PyTorch's is `alpha`.
};

/// \brief cuDNN's counterpart of gatlab::GraphView (`cudnnGnnCscGraph_t`).
///
/// The struct itself lives on the host; the arrays that it points to live on the GPU.
struct Graph {
  const void* offsets;         ///< See GraphView::offsets.
  const void* indices;         ///< See GraphView::indices.
  const void* map_csc_to_coo;  ///< See GraphView::map_csc_to_coo.
  const void* map_rev_to_coo;  ///< See GraphView::map_rev_to_coo.
  std::int64_t num_src_nodes;  ///< See GraphView::num_src_nodes.
  std::int64_t num_dst_nodes;  ///< See GraphView::num_dst_nodes.
  std::int64_t num_edges;      ///< See GraphView::num_edges.
  DataType index_type;         ///< DataType::kInt32 or DataType::kInt64.
  /// See GraphView::csc_rev_offsets. It stands apart from `map_rev_to_coo` because cuDNN 9.28
  /// appended it: a field at the end leaves the offsets of the older ones as they were.
  const void* csc_rev_offsets;
};

/// \brief cuDNN's counterpart of gatlab::AttentionOptions (`cudnnGnnMhaParams_t`).
struct AttentionParams {
  Activation activation;   ///< See AttentionOptions::activation.
  float activation_alpha;  ///< See AttentionOptions::activation_alpha.
  int num_heads;           ///< See AttentionOptions::num_heads.
  int concat_heads;        ///< 1 or 0: a C `int`, four bytes where a C++ `bool` has one.
};

/// \brief The type of `cudnnGnnMhaGatForward`, which gatlab::cudnn::gat_forward calls.
using GatForward = Status(Stream stream, const Graph* graph, const void* src, const void* dst,
                          const void* edge, const void* weights, const float* dropout_mask,
                          void* output, void* scores, int node_dim, int edge_dim,
                          const AttentionParams* params, DataType dtype);

/// \brief The type of `cudnnGnnMhaGatBackward`, which gatlab::cudnn::gat_backward calls.
using GatBackward = Status(Stream stream, const Graph* graph, const void* grad_output,
                           const void* src, const void* dst, const void* edge, const void* weights,
                           const void* scores, const float* dropout_mask,
                           const float* grad_attention, void* grad_src, void* grad_dst,
                           void* grad_edge, void* grad_weights, void* grad_scores,
                           void* feature_workspace, void* weight_workspace, int node_dim,
                           int edge_dim, const AttentionParams* params, DataType dtype,
                           DataType feature_grad_dtype, DataType weight_grad_dtype);

/// \brief The type of `cudnnGnnMhaGatV2Forward`, which gatlab::cudnn::gat_v2_forward calls.
using GatV2Forward = Status(Stream stream, const Graph* graph, const void* src, const void* dst,
                            const void* edge, const void* weights, const float* dropout_mask,
                            void* output, void* scores, void* activations, int node_dim,
                            const AttentionParams* params, DataType dtype);

/// \brief The type of `cudnnGnnMhaGatV2Backward`, which gatlab::cudnn::gat_v2_backward calls.
using GatV2Backward = Status(Stream stream, const Graph* graph, const void* grad_output,
                             const void* src, const void* dst, const void* edge,
                             const void* weights, const void* scores, const void* activations,
                             const float* dropout_mask, const float* grad_attention, void* grad_src,
                             void* grad_dst, void* grad_edge, void* grad_weights, void* grad_scores,
                             void* feature_workspace, void* weight_workspace, int node_dim,
                             const AttentionParams* params, DataType dtype, DataType grad_dtype);

/// \brief The type of `cudnnGnnMhaSimpleForward`, which gatlab::cudnn::mha_simple_forward calls.
using MhaSimpleForward = Status(Stream stream, const Graph* graph, const void* key,
                                const void* query, const void* value, const void* edge,
                                const float* score_bias, const float* score_weight,
                                const float* dropout_mask, void* output, void* scores, int node_dim,
                                int norm_by_dim, const AttentionParams* params, DataType dtype);

/// \brief The type of `cudnnGnnMhaSimpleBackward`, which gatlab::cudnn::mha_simple_backward calls.
using MhaSimpleBackward = Status(Stream stream, const Graph* graph, const void* grad_output,
                                 const void* key, const void* query, const void* value,
                                 const void* edge, const float* score_weight, const void* scores,
                                 const float* dropout_mask, const float* grad_attention,
                                 void* grad_key, void* grad_query, void* grad_value,
                                 void* grad_edge, void* feature_workspace, void* grad_scores,
                                 void* grad_score_bias, void* grad_score_weight, int node_dim,
                                 int norm_by_dim, const AttentionParams* params, DataType dtype,
                                 DataType grad_dtype);

/// \brief The type of `cudnnGnnAggSimpleForward`, which gatlab::cudnn::agg_simple_forward calls.
using AggSimpleForward = Status(Stream stream, const Graph* graph, const void* node,
                                const void* edge, const void* concat, void* output, void* winners,
                                int node_dim, int edge_dim, int concat_dim, DataType dtype,
                                Reduction reduction);

/// \brief The type of `cudnnGnnAggSimpleBackward`, which gatlab::cudnn::agg_simple_backward calls.
using AggSimpleBackward = Status(Stream stream, const Graph* graph, const void* grad_output,
                                 const void* winners, void* grad_node, void* grad_edge,
                                 void* grad_concat, int node_dim, int edge_dim, int concat_dim,
                                 DataType dtype, Reduction reduction);

/// \brief The type of `cudnnGnnAggHgBasisPostForward`: see \ref cudnn_relations.
using AggHgBasisPostForward = Status(Stream stream, const Graph* graph, const std::int32_t* types,
                                     int num_types, const float* node, const float* coefficients,
                                     float* output, int dim, int num_bases, int concat_own,
                                     int norm_by_edge_type);

/// \brief The type of `cudnnGnnAggHgBasisPostBackward`: see \ref cudnn_relations.
using AggHgBasisPostBackward = Status(Stream stream, const Graph* graph, const std::int32_t* types,
                                      int num_types, const float* grad_output, const float* node,
                                      const float* coefficients, float* grad_node,
                                      float* grad_coefficients, int dim, int num_bases,
                                      int concat_own, int norm_by_edge_type);

/// @}

}  // namespace gatlab::cudnn::abi
