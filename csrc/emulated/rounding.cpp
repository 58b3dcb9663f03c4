#include "gatlab/emulated/rounding.h"

#include <algorithm>

#include "../cpu/kernels/vec_portable.h"

namespace gatlab::emulated {
namespace {

using cpu::portable::Vec;

Vec round_to(DataType dtype, Vec value) {
  using namespace cpu::portable;
  if (dtype == DataType::kFloat32) return value;
  std::uint16_t bits[8];
  dtype == DataType::kFloat16 ? store_float16(bits, value) : store_bfloat16(bits, value);
  return dtype == DataType::kFloat16 ? load_float16(bits) : load_bfloat16(bits);
}

}  // namespace

void add_one_at_a_time(DataType dtype, const float* terms, const std::int64_t* targets,
                       const std::int64_t* arrivals, std::int64_t num_terms, std::int64_t width,
                       float* totals) {
  using cpu::portable::load;
  for (std::int64_t i = 0; i < num_terms; ++i) {
    const float* const term = terms + arrivals[i] * width;
    float* const total = totals + targets[arrivals[i]] * width;
    for (std::int64_t at = 0; at < width; at += 8) {
      const int count = static_cast<int>(std::min<std::int64_t>(width - at, 8));
      // fp32 has over twice the bits of either 16-bit type, so adding in it first changes nothing.
      const Vec sum = load(total + at, count) + round_to(dtype, load(term + at, count));
      store(total + at, round_to(dtype, sum), count);
    }
  }
}

}  // namespace gatlab::emulated
