#include "gatlab/cudnn/operations.h"

#include "gatlab/cudnn/relations.h"
#include "to_abi.h"

namespace gatlab::cudnn {

// BEGIN QUOTE cudnn-call
void gat_forward(const Library& library, abi::Stream stream, const GraphView& graph,
                 const AttentionOptions& options, const AttentionInputs& inputs, void* output,
                 const SavedState& saved) {
  const abi::Graph csc = to_abi(graph);
  const abi::AttentionParams params = to_abi(options);
  library.functions().gat_forward(stream, &csc, inputs.src, inputs.dst, inputs.edge, inputs.weights,
                                  inputs.dropout_mask, output, saved.scores, inputs.node_dim,
                                  inputs.edge_dim, &params, to_abi(inputs.dtype));
}
// END QUOTE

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
  require_equal_widths("gat_v2_forward", inputs);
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
  require_equal_widths("gat_v2_backward", inputs);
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

void agg_hg_basis_post(const Library& library, abi::Stream stream, const GraphView& graph,
                       const RelationCall& x, bool backward) {
  const abi::Graph csc = to_abi(graph);
  if (backward) {
    return library.functions().basis_backward(
        stream, &csc, x.types, x.num_types, x.output, x.node, x.coefficients, x.grad_node,
        x.grad_coefficients, x.dim, x.num_bases, x.concat_own, x.norm_by_edge_type);
  }
  library.functions().basis_forward(stream, &csc, x.types, x.num_types, x.node, x.coefficients,
                                    x.output, x.dim, x.num_bases, x.concat_own,
                                    x.norm_by_edge_type);
}

}  // namespace gatlab::cudnn
