#include "gatlab/cudnn/operations.h"

#include <stdexcept>
#include <string>

namespace gatlab::cudnn {
namespace {

abi::DataType to_abi(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat32:
      return abi::DataType::kFloat;
    case DataType::kFloat16:
      return abi::DataType::kHalf;
    case DataType::kBFloat16:
      return abi::DataType::kBFloat16;
  }
  throw std::invalid_argument("unknown DataType");
}

abi::Activation to_abi(Activation activation) {
  switch (activation) {
    case Activation::kLinear:
      return abi::Activation::kLinear;
    case Activation::kRelu:
      return abi::Activation::kRelu;
    case Activation::kSigmoid:
      return abi::Activation::kSigmoid;
    case Activation::kTanh:
      return abi::Activation::kTanh;
    case Activation::kElu:
      return abi::Activation::kElu;
    case Activation::kScalar:
      return abi::Activation::kScalar;
    case Activation::kLeakyRelu:
      return abi::Activation::kLeakyRelu;
  }
  throw std::invalid_argument("unknown Activation");
}

abi::Reduction to_abi(Reduction reduction) {
  switch (reduction) {
    case Reduction::kSum:
      return abi::Reduction::kSum;
    case Reduction::kMean:
      return abi::Reduction::kMean;
    case Reduction::kMax:
      return abi::Reduction::kMax;
    case Reduction::kMin:
      return abi::Reduction::kMin;
  }
  throw std::invalid_argument("unknown Reduction");
}

abi::Graph to_abi(const GraphView& graph) {
  const bool wide = graph.index_type == IndexType::kInt64;
  return {graph.offsets,        graph.indices,
          graph.map_csc_to_coo, graph.map_rev_to_coo,
          graph.num_src_nodes,  graph.num_dst_nodes,
          graph.num_edges,      wide ? abi::DataType::kInt64 : abi::DataType::kInt32,
          graph.csc_rev_offsets};
}

abi::AttentionParams to_abi(const AttentionOptions& options) {
  return {to_abi(options.activation), options.activation_alpha, options.num_heads,
          options.concat_heads ? 1 : 0};
}

// cuDNN's GATv2 takes no edge width, and would read past a narrower buffer.
void require_v2_widths(const char* operation, const AttentionInputs& inputs) {
  if (inputs.edge != nullptr && inputs.edge_dim != inputs.node_dim) {
    throw std::invalid_argument(std::string(operation) + ": expected edge_dim to equal node_dim (" +
                                std::to_string(inputs.node_dim) + "), got " +
                                std::to_string(inputs.edge_dim));
  }
}

}  // namespace

void gat_forward(const Library& library, abi::Stream stream, const GraphView& graph,
                 const AttentionOptions& options, const AttentionInputs& inputs, void* output,
                 const SavedState& saved) {
  const abi::Graph csc = to_abi(graph);
  const abi::AttentionParams params = to_abi(options);
  library.functions().gat_forward(stream, &csc, inputs.src, inputs.dst, inputs.edge, inputs.weights,
                                  inputs.dropout_mask, output, saved.scores, inputs.node_dim,
                                  inputs.edge_dim, &params, to_abi(inputs.dtype));
}

void gat_backward(const Library& library, abi::Stream stream, const GraphView& graph,
                  const AttentionOptions& options, const AttentionInputs& inputs,
                  const SavedState& saved, const AttentionGradients& gradients,
                  const Workspace& workspace) {
  const abi::Graph csc = to_abi(graph);
  const abi::AttentionParams params = to_abi(options);
  library.functions().gat_backward(
      stream, &csc, gradients.output, inputs.src, inputs.dst, inputs.edge, inputs.weights,
      saved.scores, inputs.dropout_mask, gradients.attention, gradients.src, gradients.dst,
      gradients.edge, gradients.weights, workspace.scores, workspace.features, workspace.weights,
      inputs.node_dim, inputs.edge_dim, &params, to_abi(inputs.dtype),
      to_abi(gradients.feature_dtype), to_abi(gradients.weight_dtype));
}

void gat_v2_forward(const Library& library, abi::Stream stream, const GraphView& graph,
                    const AttentionOptions& options, const AttentionInputs& inputs, void* output,
                    const SavedState& saved) {
  require_v2_widths("gat_v2_forward", inputs);
  const abi::Graph csc = to_abi(graph);
  const abi::AttentionParams params = to_abi(options);
  library.functions().gat_v2_forward(
      stream, &csc, inputs.src, inputs.dst, inputs.edge, inputs.weights, inputs.dropout_mask,
      output, saved.scores, saved.activations, inputs.node_dim, &params, to_abi(inputs.dtype));
}

void gat_v2_backward(const Library& library, abi::Stream stream, const GraphView& graph,
                     const AttentionOptions& options, const AttentionInputs& inputs,
                     const SavedState& saved, const AttentionGradients& gradients,
                     const Workspace& workspace) {
  require_v2_widths("gat_v2_backward", inputs);
  if (gradients.feature_dtype != gradients.weight_dtype) {
    throw std::invalid_argument(
        "gat_v2_backward: expected feature_dtype to equal weight_dtype, since cuDNN has one type "
        "for all of GATv2's gradients");
  }
  const abi::Graph csc = to_abi(graph);
  const abi::AttentionParams params = to_abi(options);
  library.functions().gat_v2_backward(
      stream, &csc, gradients.output, inputs.src, inputs.dst, inputs.edge, inputs.weights,
      saved.scores, saved.activations, inputs.dropout_mask, gradients.attention, gradients.src,
      gradients.dst, gradients.edge, gradients.weights, workspace.scores, workspace.features,
      workspace.weights, inputs.node_dim, &params, to_abi(inputs.dtype),
      to_abi(gradients.feature_dtype));
}

void agg_simple_forward(const Library& library, abi::Stream stream, const GraphView& graph,
                        const AggregationOptions& options, const void* node, const void* edge,
                        const void* concat, void* output, void* winners) {
  const abi::Graph csc = to_abi(graph);
  library.functions().agg_simple_forward(stream, &csc, node, edge, concat, output, winners,
                                         options.node_dim, options.edge_dim, options.concat_dim,
                                         to_abi(options.dtype), to_abi(options.reduction));
}

void agg_simple_backward(const Library& library, abi::Stream stream, const GraphView& graph,
                         const AggregationOptions& options, const void* grad_output,
                         const void* winners, void* grad_node, void* grad_edge, void* grad_concat) {
  const abi::Graph csc = to_abi(graph);
  library.functions().agg_simple_backward(
      stream, &csc, grad_output, winners, grad_node, grad_edge, grad_concat, options.node_dim,
      options.edge_dim, options.concat_dim, to_abi(options.dtype), to_abi(options.reduction));
}

}  // namespace gatlab::cudnn
