/// \file
/// \brief Dropout without a stored mask.
#pragma once

#include "shape.h"

namespace gatlab::cpu::GATLAB_ISA {

/// The 16-bit number of one entry. It needs no other entry's, so each thread computes only those of
/// its own edges. `draw` in the Triton kernels is the same hash, and explains it.
inline std::int32_t draw(std::uint64_t seed, std::uint32_t entry) {
  std::uint32_t bits = entry * 0x9e3779b9u + static_cast<std::uint32_t>(seed);
  bits = (bits ^ (bits >> 16) ^ static_cast<std::uint32_t>(seed >> 32)) * 0x7feb352du;
  return static_cast<std::int32_t>(((bits ^ (bits >> 15)) * 0x846ca68bu) >> 16);
}

/// Writes `count` of the factors that Dropout describes, from entry `first` of `[num_edges, H]` on.
inline void draw_factors(float* factors, Index first, Index count, Dropout dropout) {
  auto entry = static_cast<std::uint32_t>(first);
  for (Index i = 0; i < count; ++i, ++entry) {
    factors[i] = draw(dropout.seed, entry) < dropout.threshold ? 0.0f : dropout.scale;
  }
}

}  // namespace gatlab::cpu::GATLAB_ISA
