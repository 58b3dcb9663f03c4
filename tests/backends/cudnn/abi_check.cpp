// Compiles only if gatlab's declarations match NVIDIA's header.
#include <cudnn_gnn_ops.h>

#include <cstddef>
#include <type_traits>

#include "gatlab/cudnn/abi.h"

namespace ours = gatlab::cudnn::abi;

// NVIDIA's name for one of our types; the rest are common to both.
template <typename T>
struct Theirs {
  using type = T;
};
template <typename T>
struct Theirs<const T*> {
  using type = const typename Theirs<T>::type*;
};
template <typename Result, typename... Args>
struct Theirs<Result(Args...)> {
  using type = typename Theirs<Result>::type(typename Theirs<Args>::type...);
};
template <typename Ours, typename Real>
constexpr bool kSame = std::is_same_v<typename Theirs<Ours>::type, Real>;

#define TYPE(Ours, Real)      \
  template <>                 \
  struct Theirs<ours::Ours> { \
    using type = Real;        \
  };                          \
  static_assert(sizeof(ours::Ours) == sizeof(Real) && alignof(ours::Ours) == alignof(Real))
#define VALUE(name, real) static_assert(static_cast<int>(ours::name) == real)
#define FIELD(Ours, field, real)                                                           \
  static_assert(offsetof(ours::Ours, field) == offsetof(Theirs<ours::Ours>::type, real) && \
                kSame<decltype(ours::Ours::field), decltype(Theirs<ours::Ours>::type::real)>)

TYPE(Status, cudnnStatus_t);
TYPE(DataType, cudnnDataType_t);
TYPE(Reduction, cudnnGnnAggOp_t);
TYPE(Activation, cudnnGnnActivationOp_t);
TYPE(Graph, cudnnGnnCscGraph_t);
TYPE(AttentionParams, cudnnGnnMhaParams_t);
static_assert(kSame<ours::Stream, cudaStream_t>);

VALUE(Status::kSuccess, CUDNN_STATUS_SUCCESS);
VALUE(Status::kNotInitialized, CUDNN_STATUS_NOT_INITIALIZED);
VALUE(Status::kBadParam, CUDNN_STATUS_BAD_PARAM);
VALUE(Status::kNotSupported, CUDNN_STATUS_NOT_SUPPORTED);
VALUE(Status::kArchMismatch, CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH);
VALUE(Status::kSharedMemoryInsufficient, CUDNN_STATUS_NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT);
VALUE(Status::kInternalError, CUDNN_STATUS_INTERNAL_ERROR);
VALUE(Status::kCompilationFailed, CUDNN_STATUS_INTERNAL_ERROR_COMPILATION_FAILED);
VALUE(Status::kExecutionFailed, CUDNN_STATUS_EXECUTION_FAILED);
VALUE(DataType::kFloat, CUDNN_DATA_FLOAT);
VALUE(DataType::kHalf, CUDNN_DATA_HALF);
VALUE(DataType::kBFloat16, CUDNN_DATA_BFLOAT16);
VALUE(DataType::kInt32, CUDNN_DATA_INT32);
VALUE(DataType::kInt64, CUDNN_DATA_INT64);
VALUE(Reduction::kSum, CUDNN_GNN_AGG_SUM);
VALUE(Reduction::kMean, CUDNN_GNN_AGG_MEAN);
VALUE(Reduction::kMax, CUDNN_GNN_AGG_MAX);
VALUE(Reduction::kMin, CUDNN_GNN_AGG_MIN);
VALUE(Activation::kLinear, CUDNN_GNN_ACT_LINEAR);
VALUE(Activation::kRelu, CUDNN_GNN_ACT_RELU);
VALUE(Activation::kSigmoid, CUDNN_GNN_ACT_SIGMOID);
VALUE(Activation::kTanh, CUDNN_GNN_ACT_TANH);
VALUE(Activation::kElu, CUDNN_GNN_ACT_ELU);
VALUE(Activation::kScalar, CUDNN_GNN_ACT_SCALAR);
VALUE(Activation::kLeakyRelu, CUDNN_GNN_ACT_LEAKY_RELU);

FIELD(Graph, offsets, cscOffsets);
FIELD(Graph, indices, cscIndices);
FIELD(Graph, map_csc_to_coo, mapCscToCoo);
FIELD(Graph, map_rev_to_coo, mapRevToCoo);
FIELD(Graph, num_src_nodes, nSrcNodes);
FIELD(Graph, num_dst_nodes, nDstNodes);
FIELD(Graph, num_edges, nIndices);
FIELD(Graph, index_type, idxType);
FIELD(Graph, csc_rev_offsets, cscRevOffsets);
FIELD(AttentionParams, activation, activation);
FIELD(AttentionParams, activation_alpha, activationAlpha);
FIELD(AttentionParams, num_heads, numHeads);
FIELD(AttentionParams, concat_heads, concatHeads);

static_assert(kSame<ours::GatForward, decltype(cudnnGnnMhaGatForward)>);
static_assert(kSame<ours::GatBackward, decltype(cudnnGnnMhaGatBackward)>);
static_assert(kSame<ours::GatV2Forward, decltype(cudnnGnnMhaGatV2Forward)>);
static_assert(kSame<ours::GatV2Backward, decltype(cudnnGnnMhaGatV2Backward)>);
static_assert(kSame<ours::MhaSimpleForward, decltype(cudnnGnnMhaSimpleForward)>);
static_assert(kSame<ours::MhaSimpleBackward, decltype(cudnnGnnMhaSimpleBackward)>);
static_assert(kSame<ours::AggSimpleForward, decltype(cudnnGnnAggSimpleForward)>);
static_assert(kSame<ours::AggSimpleBackward, decltype(cudnnGnnAggSimpleBackward)>);
static_assert(kSame<ours::AggHgBasisPostForward, decltype(cudnnGnnAggHgBasisPostForward)>);
static_assert(kSame<ours::AggHgBasisPostBackward, decltype(cudnnGnnAggHgBasisPostBackward)>);
