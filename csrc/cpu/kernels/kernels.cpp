// Compiled once per instruction set, each time into a namespace of its own.
#include "backward.h"

namespace gatlab::cpu::GATLAB_ISA {
namespace {

Index scratch_size(const Job& job) { return Context(job, nullptr).scratch_size(); }

}  // namespace

const Kernels kKernels = {
    scratch_size,
    score_sources,
    forward,
    join_forward,
    write_attention,
    begin_hub_backward,
    destination_backward,
    join_gradient<write_destination>,
    source_backward,
    join_gradient<write_source>,
    store_weight_gradient,
};

}  // namespace gatlab::cpu::GATLAB_ISA
