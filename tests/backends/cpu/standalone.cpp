// The core alone: no Python, no torch and so no OpenMP. Prints the results for 1 and 4 threads.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <vector>

#include "gatlab/cpu/operations.h"

int main() {
  using namespace gatlab;
  // Node 0 hears all nodes; node j's only feature is j / kNodes.
  constexpr int kNodes = 5000;
  const std::vector<std::int32_t> offsets{0, kNodes};
  std::vector<std::int32_t> sources(kNodes);
  std::vector<float> x(kNodes), scores(kNodes), statistics(2), weights{1.0f};
  for (int j = 0; j < kNodes; ++j) sources[j] = j, x[j] = static_cast<float>(j) / kNodes;

  GraphView graph{};
  graph.offsets = offsets.data();
  graph.indices = sources.data();
  graph.num_src_nodes = graph.num_edges = kNodes;
  graph.num_dst_nodes = 1;
  graph.index_type = IndexType::kInt32;
  AttentionOptions options{};
  options.num_heads = 1;
  options.activation = Activation::kLinear;
  AttentionInputs inputs{};
  inputs.src = inputs.dst = x.data();
  inputs.weights = weights.data();
  inputs.node_dim = 1;
  inputs.dtype = DataType::kFloat32;

  for (const int threads : {1, 4}) {
    std::deque<std::vector<float>> scratch;
    const cpu::Resources resources{threads, cpu::InstructionSet::kPortable,
                                   [&](std::size_t n) { return scratch.emplace_back(n).data(); }};
    float output = NAN;
    cpu::attention_forward(cpu::Variant::kGatV2, resources, graph, options, inputs, &output,
                           nullptr, {scores.data(), statistics.data()});
    std::printf("%.9g\n", output);
  }
}
