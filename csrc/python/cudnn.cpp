// The cuDNN library as a Python class, with one method per operation.
#include <string>

#include "bindings.h"
#include "gatlab/cudnn/dot_product.h"
#include "gatlab/cudnn/relations.h"

namespace gatlab::python {
namespace {

using namespace pybind11::literals;
using cudnn::Library;
using cudnn::RelationCall;
using cudnn::SavedState;
using cudnn::Workspace;

const std::string kCommonArguments = R"(

All buffers are dense and on the current GPU. The call returns once the work is queued.

Args:
    stream: The ``cudaStream_t`` to queue the work on, as an integer.
    graph: The edges.
    options: The settings; the same in forward and backward.)";

// All scores have the same arguments, so they are described once.
void bind_attention(py::class_<Library>& library, const std::string& name,
                    decltype(&cudnn::gat_forward) forward,
                    decltype(&cudnn::gat_backward) backward) {
  const std::string forward_doc =
      "Runs gatlab::cudnn::" + name + "_forward." + kCommonArguments + R"(
    inputs: Features, weights and dropout mask.
    output: Receives one row per destination.
    saved: Receives what the backward pass needs, the attention among it.)";
  // BEGIN QUOTE cudnn-binding
  library.def((name + "_forward").c_str(),
              [forward](const Library& self, Address stream, const GraphView& graph,
                        const AttentionOptions& options, const AttentionInputs& inputs,
                        Address output, const SavedState& saved) {
                forward(self, stream, graph, options, inputs, output, saved);
              },
              py::kw_only(), "stream"_a, "graph"_a, "options"_a, "inputs"_a, "output"_a, "saved"_a,
              ReleaseGil(), forward_doc.c_str());
  // END QUOTE

  const std::string backward_doc =
      "Runs gatlab::cudnn::" + name + "_backward." + kCommonArguments + R"(
    inputs: As in the forward pass.
    saved: What the forward pass wrote.
    gradients: The upstream gradients, and buffers for the results.
    workspace: Scratch memory, which selects atomic or deterministic sums.)";
  library.def((name + "_backward").c_str(),
              [backward](const Library& self, Address stream, const GraphView& graph,
                         const AttentionOptions& options, const AttentionInputs& inputs,
                         const SavedState& saved, const AttentionGradients& gradients,
                         const Workspace& workspace) {
                backward(self, stream, graph, options, inputs, saved, gradients, workspace);
              },
              py::kw_only(), "stream"_a, "graph"_a, "options"_a, "inputs"_a, "saved"_a,
              "gradients"_a, "workspace"_a, ReleaseGil(), backward_doc.c_str());
}

void bind_aggregation(py::class_<Library>& library) {
  const std::string forward_doc = "Runs gatlab::cudnn::agg_simple_forward." + kCommonArguments + R"(
    node: The sources' features, or 0.
    edge: The edges' features, or 0.
    concat: The destinations' features to append, or 0.
    output: Receives one row per destination.
    winners: For max and min, receives where each value came from; otherwise 0.)";
  library.def(
      "agg_simple_forward",
      [](const Library& self, Address stream, const GraphView& graph,
         const AggregationOptions& options, Address node, Address edge, Address concat,
         Address output, Address winners) {
        cudnn::agg_simple_forward(self, stream, graph, options, node, edge, concat, output,
                                  winners);
      },
      py::kw_only(), "stream"_a, "graph"_a, "options"_a, "node"_a, "edge"_a, "concat"_a, "output"_a,
      "winners"_a, ReleaseGil(), forward_doc.c_str());

  const std::string backward_doc =
      "Runs gatlab::cudnn::agg_simple_backward." + kCommonArguments + R"(
    grad_output: The gradient of the output.
    winners: What the forward pass wrote, or 0.
    grad_node: Zeros that the sources' gradient is added to, or 0.
    grad_edge: Zeros that the edges' gradient is added to, or 0.
    grad_concat: Receives the appended features' gradient, or 0.)";
  library.def(
      "agg_simple_backward",
      [](const Library& self, Address stream, const GraphView& graph,
         const AggregationOptions& options, Address grad_output, Address winners, Address grad_node,
         Address grad_edge, Address grad_concat) {
        cudnn::agg_simple_backward(self, stream, graph, options, grad_output, winners, grad_node,
                                   grad_edge, grad_concat);
      },
      py::kw_only(), "stream"_a, "graph"_a, "options"_a, "grad_output"_a, "winners"_a,
      "grad_node"_a, "grad_edge"_a, "grad_concat"_a, ReleaseGil(), backward_doc.c_str());
}

}  // namespace

void bind_cudnn(py::module_& module) {
  py::register_exception<cudnn::LoadError>(module, "CudnnLoadError", PyExc_RuntimeError);
  py::register_exception<cudnn::CallError>(module, "CudnnCallError", PyExc_RuntimeError);

  py::class_<SavedState>(module, "CudnnSavedState",
                         "What forward keeps for backward; see gatlab::cudnn::SavedState.")
      .def(py::init<Address, Address>(), "scores"_a, "activations"_a = 0);

  py::class_<Workspace>(module, "CudnnWorkspace",
                        "Scratch memory of a backward pass; see gatlab::cudnn::Workspace.")
      .def(py::init<Address, Address, Address>(), "scores"_a, "features"_a = 0, "weights"_a = 0);

  py::class_<Library> library(module, "CudnnLibrary", "An open cuDNN; see gatlab::cudnn::Library.");
  library
      .def(py::init<const std::string&>(), "path"_a,
           "Opens the file ``libcudnn_ext.so.9`` at ``path``, or raises CudnnLoadError.")
      .def("has", &Library::has, "name"_a, "Whether it exports a function of that C name.")
      .def_property_readonly("path", &Library::path, "The file that was opened.");
  bind_attention(library, "gat", &cudnn::gat_forward, &cudnn::gat_backward);
  bind_attention(library, "gat_v2", &cudnn::gat_v2_forward, &cudnn::gat_v2_backward);
  bind_attention(library, "mha_simple", &cudnn::mha_simple_forward, &cudnn::mha_simple_backward);
  bind_aggregation(library);

  py::class_<RelationCall>(module, "RelationCall", "See gatlab::cudnn::RelationCall.")
      .def(py::init<Address, Address, Address, Address, Address, Address, int, int, int, bool,
                    bool>());
  library.def(
      "agg_hg_basis_post",
      [](const Library& self, Address stream, const GraphView& graph, const RelationCall& call,
         bool backward) { cudnn::agg_hg_basis_post(self, stream, graph, call, backward); },
      py::kw_only(), "stream"_a, "graph"_a, "call"_a, "backward"_a, ReleaseGil(),
      "Runs gatlab::cudnn::agg_hg_basis_post, which describes the arguments.");
}

}  // namespace gatlab::python
