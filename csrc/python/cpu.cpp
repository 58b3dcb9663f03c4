// The CPU kernels as two Python functions.
#include <pybind11/functional.h>
#include <pybind11/native_enum.h>

#include "bindings.h"
#include "gatlab/cpu/operations.h"

namespace gatlab::python {

void bind_cpu(py::module_& module) {
  using namespace pybind11::literals;
  using namespace cpu;

  py::native_enum<Variant>(module, "Variant", "enum.Enum", "Which equation scores an edge.")
      .value("gat", Variant::kGat)
      .value("gat_v2", Variant::kGatV2)
      .finalize();
  py::native_enum<InstructionSet>(module, "InstructionSet", "enum.Enum",
                                  "A build of the CPU kernels.")
      .value("portable", InstructionSet::kPortable)
      .value("avx2", InstructionSet::kAvx2)
      .finalize();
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
      .def(py::init<Address, Address>(), py::kw_only(), "scores"_a, "statistics"_a);
  py::class_<TransposedView>(module, "TransposedView",
                             "The edges by source; see gatlab::cpu::TransposedView.")
      .def(py::init<Address, Address, Address>(), py::kw_only(), "offsets"_a, "positions"_a,
           "destinations"_a);

  module.def(
      "cpu_attention_forward",
      [](Variant variant, const Resources& resources, const GraphView& graph,
         const AttentionOptions& options, const AttentionInputs& inputs, Address output,
         Address attention, const SavedState& saved) {
        attention_forward(variant, resources, graph, options, inputs, output, attention, saved);
      },
      py::kw_only(), "variant"_a, "resources"_a, "graph"_a, "options"_a, "inputs"_a, "output"_a,
      "attention"_a, "saved"_a, ReleaseGil(), R"(Runs gatlab::cpu::attention_forward.

Args:
    variant: GAT or GATv2.
    resources: Threads, instruction set and scratch memory.
    graph: The edges.
    options: Heads and activation.
    inputs: Features, weights and dropout mask.
    output: Receives one row per destination.
    attention: Receives the attention after dropout, or 0.
    saved: Receives what the backward pass needs.)");

  module.def("cpu_attention_backward", &attention_backward, py::kw_only(), "variant"_a,
             "resources"_a, "graph"_a, "transposed"_a, "options"_a, "inputs"_a, "saved"_a,
             "gradients"_a, ReleaseGil(), R"(Runs gatlab::cpu::attention_backward.

Args:
    variant: As in the forward pass.
    resources: Threads, instruction set and scratch memory.
    graph: As in the forward pass.
    transposed: The same edges, grouped by source.
    options: As in the forward pass.
    inputs: As in the forward pass.
    saved: What the forward pass wrote.
    gradients: The upstream gradients, and buffers for the results.)");
}

}  // namespace gatlab::python
