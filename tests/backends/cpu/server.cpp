// Runs the kernels for support/other_processor.py, which describes the messages.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <vector>

#include "gatlab/cpu/operations.h"

int main() {
  using namespace gatlab;
  double s[19];
  while (std::fread(s, sizeof(s), 1, stdin) == 1) {
    // Each buffer has its exact size, so that the sanitizer sees a step beyond it.
    std::deque<std::vector<char>> buffers;
    void* p[29];
    for (void*& address : p) {
      std::int64_t size = 0;
      if (std::fread(&size, sizeof(size), 1, stdin) != 1) return 1;
      address = size ? buffers.emplace_back(size).data() : nullptr;
      if (size && std::fread(address, size, 1, stdin) != 1) return 1;
    }
    const auto n = [&](int i) { return static_cast<int>(s[i]); };
    const auto f = [&](int i) { return static_cast<float*>(p[i]); };
    const auto variant = static_cast<cpu::Variant>(n(1));
    const GraphView graph{p[0], p[1], p[2], nullptr, nullptr, n(2), n(3), n(4), IndexType(n(5))};
    const AttentionOptions options{n(6), s[7] != 0, Activation(n(8)), float(s[9]), s[10] != 0};
    const AttentionInputs inputs{p[3], p[4], p[6], p[7], f(10), n(11), n(12), DataType(n(13)),
                                 p[5], f(8), f(9)};
    const cpu::SavedState saved{f(11), f(12)};
    cpu::Dropout dropout{n(17), float(s[18])};
    if (p[13]) std::memcpy(&dropout.seed, p[13], sizeof(dropout.seed));
    const cpu::EdgeProjection projection{f(27), n(16), f(28)};
    std::deque<std::vector<float>> scratch;
    const cpu::Resources resources{1, cpu::InstructionSet::kPortable, [&](std::size_t count) {
                                     return scratch.emplace_back(count).data();
                                   }};
    if (s[0] == 0) {
      cpu::attention_forward(variant, resources, graph, options, inputs, p[14], f(15), saved,
                             dropout, projection);
    } else {
      const AttentionGradients gradients{p[14], f(15),           p[19],           p[20], p[22],
                                         p[23], DataType(n(14)), DataType(n(15)), p[21], f(24),
                                         f(25)};
      cpu::attention_backward(variant, resources, graph, {p[16], p[17], p[18]}, options, inputs,
                              saved, gradients, dropout, projection);
    }
    for (const auto& buffer : buffers) std::fwrite(buffer.data(), buffer.size(), 1, stdout);
    std::fflush(stdout);
  }
}
