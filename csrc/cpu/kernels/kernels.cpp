// Compiled once per instruction set, each time into a namespace of its own.
#include "backward.h"
#include "scores/dot_product.h"
#include "scores/gat.h"
#include "scores/gat_v2.h"
#include "steps.h"

namespace gatlab::cpu::GATLAB_ISA {
namespace {

Index scratch_size(const Job& job) { return Context(job, nullptr).scratch_size(); }

template <typename Score>
constexpr Kernels kKernels = {
    Score::needs,
    Score::kValueIsKey,
    scratch_size,
    Score::kPreparesNodes ? prepare_nodes<Score> : nullptr,
    forward<Score>,
    merge_forward,
    write_attention<Score>,
    begin_hub_backward<Score>,
    destination_backward<Score>,
    merge_gradient<write_destination, 1>,
    source_backward<Score>,
    merge_gradient<write_source<Score>, kSourceRows<Score>>,
    store_weight_gradient,
};

}  // namespace

const Kernels& kernels_for(Variant variant) {
  // In the order of Variant.
  static constexpr Kernels kAll[] = {kKernels<GatScore>, kKernels<GatV2Score>,
                                     kKernels<DotProductScore>};
  return kAll[static_cast<int>(variant)];
}

const Kernels& kernels_for(Step step) {
  constexpr auto no_needs = [](const AttentionInputs&, int) { return Needs{}; };
  // In the order of Step. They have no backward pass, since their gradients are contractions.
  static constexpr Kernels kAll[] = {
      {no_needs, true, scratch_size, nullptr, contract, merge_contraction},
      {no_needs, true, scratch_size, nullptr, forward<GivenLogits>, merge_forward, write_softmax}};
  return kAll[static_cast<int>(step)];
}

}  // namespace gatlab::cpu::GATLAB_ISA
