// The CPU kernels as Python functions.
#include <pybind11/functional.h>

#include "bindings.h"
#include "gatlab/cpu/grouping.h"
#include "gatlab/cpu/steps.h"

namespace gatlab::python {

void bind_cpu(py::module_& module) {
  using namespace pybind11::literals;
  using namespace cpu;

  py::enum_<Variant>(module, "Variant", "Which equation scores an edge.")
      .value("gat", Variant::kGat)
      .value("gat_v2", Variant::kGatV2)
      .value("dot_product", Variant::kDotProduct);
  py::enum_<InstructionSet>(module, "InstructionSet", "A build of the CPU kernels.")
      .value("portable", InstructionSet::kPortable)
      .value("avx2", InstructionSet::kAvx2);
  module.def("cpu_is_compiled", &is_compiled, "instruction_set"_a,
             "Whether this build has those kernels.");

  // pybind11 takes the GIL back for each call of `allocate`.
  py::class_<Resources>(module, "CpuResources", "What a call may use; see gatlab::cpu::Resources.")
      .def(py::init([](int num_threads, InstructionSet instruction_set,
                       std::function<std::uintptr_t(std::size_t)> allocate) {
             return Resources{
                 num_threads, instruction_set,
                 [allocate](std::size_t count) -> float* { return Address{allocate(count)}; }};
           }),
           py::kw_only(), "num_threads"_a, "instruction_set"_a, "allocate"_a);
  py::class_<SavedState>(module, "CpuSavedState",
                         "What forward keeps for backward; see gatlab::cpu::SavedState.")
      .def(py::init<Address, Address>(), "scores"_a, "statistics"_a);
  py::class_<TransposedView>(module, "TransposedView",
                             "The edges by source; see gatlab::cpu::TransposedView.")
      .def(py::init<Address, Address, Address>(), "offsets"_a, "positions"_a, "destinations"_a);
  py::class_<Dropout>(module, "CpuDropout", "Dropout without a mask; see gatlab::cpu::Dropout.")
      .def(py::init<std::int32_t, float, std::uint64_t>(), "threshold"_a, "scale"_a, "seed"_a);
  py::class_<EdgeProjection>(module, "CpuEdgeProjection",
                             "A linear layer for the edges; see gatlab::cpu::EdgeProjection.")
      .def(py::init<Address, int, Address>(), "weight"_a, "width"_a, "gradient"_a)
      .def_readonly_static("MAX_FEATURES", &EdgeProjection::kMaxFeatures)
      .def_readonly_static("MIN_HEAD_WIDTH", &EdgeProjection::kMinHeadWidth);

  module.def(
      "cpu_group_by_node",
      [](IndexType index_type, Address nodes, std::int64_t count, std::int64_t num_nodes,
         Address offsets,
         Address places) { group_by_node(index_type, nodes, count, num_nodes, offsets, places); },
      "index_type"_a, "nodes"_a, "count"_a, "num_nodes"_a, "offsets"_a, "places"_a, ReleaseGil(),
      R"(Runs gatlab::cpu::group_by_node.

Args:
    index_type: The type of the three arrays.
    nodes: Ids that are known to be valid.
    count: The length of that list.
    num_nodes: The number of nodes.
    offsets: Receives where each node's run starts.
    places: Receives the list's places, run after run.)");

  module.def(
      "cpu_attention_forward",
      [](Variant variant, const Resources& resources, const GraphView& graph,
         const AttentionOptions& options, const AttentionInputs& inputs, Address output,
         Address attention, const SavedState& saved, const Dropout& dropout,
         const EdgeProjection& edge_projection) {
        attention_forward(variant, resources, graph, options, inputs, output, attention, saved,
                          dropout, edge_projection);
      },
      py::kw_only(), "variant"_a, "resources"_a, "graph"_a, "options"_a, "inputs"_a, "output"_a,
      "attention"_a, "saved"_a, "dropout"_a, "edge_projection"_a, ReleaseGil(),
      R"(Runs gatlab::cpu::attention_forward.

Args:
    variant: The score.
    resources: Threads, instruction set and scratch memory.
    graph: The edges.
    options: Heads and activation.
    inputs: Features, weights and dropout mask.
    output: Receives one row per destination.
    attention: Receives the attention, or 0.
    saved: Receives what the backward pass needs.
    dropout: Its threshold, scale and seed.
    edge_projection: Its weight, or 0.)");

  module.def("cpu_attention_backward", &attention_backward, py::kw_only(), "variant"_a,
             "resources"_a, "graph"_a, "transposed"_a, "options"_a, "inputs"_a, "saved"_a,
             "gradients"_a, "dropout"_a, "edge_projection"_a, ReleaseGil(),
             R"(Runs gatlab::cpu::attention_backward.

Args:
    variant: As in the forward pass.
    resources: Threads, instruction set and scratch memory.
    graph: As in the forward pass.
    transposed: The same edges, grouped by source.
    options: As in the forward pass.
    inputs: As in the forward pass.
    saved: What the forward pass wrote.
    gradients: The upstream gradients, and buffers for the results.
    dropout: As in the forward pass.
    edge_projection: As in the forward pass, with a buffer for its gradient.)");

  py::class_<Factors>(module, "CpuFactors", "An edge's factors; see gatlab::cpu::Factors.")
      .def(py::init<Address, Address, Address, Address>(), "weight"_a, "key"_a, "query"_a,
           "gate"_a);
  module.def("cpu_contract", &contract, "resources"_a, "graph"_a, "dtype"_a, "heads"_a, "width"_a,
             "given"_a, "results"_a, ReleaseGil(), "Runs gatlab::cpu::contract.");
  module.def(
      "cpu_edge_softmax",
      [](const Resources& resources, const GraphView& graph, int heads, Address logits,
         Address weights) { edge_softmax(resources, graph, heads, logits, weights); },
      "resources"_a, "graph"_a, "heads"_a, "logits"_a, "weights"_a, ReleaseGil(),
      "Runs gatlab::cpu::edge_softmax.");
}

}  // namespace gatlab::python
