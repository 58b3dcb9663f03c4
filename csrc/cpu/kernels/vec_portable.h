/// \file
/// \brief Eight floats in plain C++. Each loop is short and fixed, so compilers vectorise it.
#pragma once

#include <cstdint>
#include <cstring>

namespace gatlab::cpu::portable {

struct Vec {
  float v[8];

  /// The same value in every lane.
  Vec(float x = 0.0f) : v{x, x, x, x, x, x, x, x} {}
};

template <typename Lane>
inline Vec each_lane(Lane lane) {
  Vec result;
  for (int i = 0; i < 8; ++i) result.v[i] = lane(i);
  return result;
}

inline std::uint32_t to_bits(float x) {
  std::uint32_t bits;
  std::memcpy(&bits, &x, sizeof(x));
  return bits;
}

inline float from_bits(std::uint32_t bits) {
  float x;
  std::memcpy(&x, &bits, sizeof(x));
  return x;
}

/// Chooses by bit operations: a compiler may turn `?:` into a branch, which these data mispredict.
inline float select(bool test, float then, float otherwise) {
  const std::uint32_t mask = 0u - test;
  return from_bits((to_bits(then) & mask) | (to_bits(otherwise) & ~mask));
}

// clang-format off
inline Vec operator+(Vec a, Vec b) { return each_lane([&](int i) { return a.v[i] + b.v[i]; }); }
inline Vec operator-(Vec a, Vec b) { return each_lane([&](int i) { return a.v[i] - b.v[i]; }); }
inline Vec operator*(Vec a, Vec b) { return each_lane([&](int i) { return a.v[i] * b.v[i]; }); }
inline Vec operator/(Vec a, Vec b) { return each_lane([&](int i) { return a.v[i] / b.v[i]; }); }
// clang-format on
inline Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }

/// Like the x86 instructions, `max` and `min` return `b` if either is NaN.
inline Vec max(Vec a, Vec b) {
  return each_lane([&](int i) { return select(a.v[i] > b.v[i], a.v[i], b.v[i]); });
}

inline Vec min(Vec a, Vec b) {
  return each_lane([&](int i) { return select(a.v[i] < b.v[i], a.v[i], b.v[i]); });
}

inline Vec if_positive(Vec test, Vec then, Vec otherwise) {
  return each_lane([&](int i) { return select(test.v[i] > 0.0f, then.v[i], otherwise.v[i]); });
}

/// Moves each float's lowest bits into its exponent field.
inline Vec shift_into_exponent(Vec a) {
  return each_lane([&](int i) { return from_bits(to_bits(a.v[i]) << 23); });
}

/// Lane `i` of the result is the sum of the lanes of `rows[i]`.
inline Vec lane_sums(const Vec (&rows)[8]) {
  return each_lane([&](int i) {
    const float* x = rows[i].v;
    return ((x[0] + x[4]) + (x[1] + x[5])) + ((x[2] + x[6]) + (x[3] + x[7]));
  });
}

inline Vec load(const float* from) {
  return each_lane([&](int i) { return from[i]; });
}

inline void store(float* to, Vec a) {
  for (int i = 0; i < 8; ++i) to[i] = a.v[i];
}

/// Touches the first `count` floats only. The other lanes are 0.
inline Vec load(const float* from, int count) {
  if (count == 8) return load(from);
  return each_lane([&](int i) { return i < count ? from[i] : 0.0f; });
}

inline void store(float* to, Vec a, int count) {
  if (count == 8) return store(to, a);
  for (int i = 0; i < 8; ++i) {
    if (i < count) to[i] = a.v[i];
  }
}

inline Vec load_float16(const std::uint16_t* from) {
  return each_lane([&](int i) {
    const std::uint32_t sign = (from[i] & 0x8000u) << 16, size = from[i] & 0x7fffu;
    // The exponent's bias is 15 in fp16 and 127 in fp32; all ones mean infinity or NaN in both.
    const float normal = from_bits((size << 13) + (size >= 0x7c00u ? 224u << 23 : 112u << 23));
    const float subnormal = static_cast<float>(static_cast<int>(size)) * 0x1p-24f;
    return from_bits(sign | to_bits(select(size < 0x400u, subnormal, normal)));
  });
}

/// A bf16 is the upper half of an fp32.
inline Vec load_bfloat16(const std::uint16_t* from) {
  return each_lane([&](int i) { return from_bits(std::uint32_t{from[i]} << 16); });
}

/// Drops the lowest bits, rounding to nearest and a tie to even.
inline std::uint32_t round_off(std::uint32_t bits, int dropped) {
  return (bits + (1u << (dropped - 1)) - 1u + ((bits >> dropped) & 1u)) >> dropped;
}

inline void store_float16(std::uint16_t* to, Vec a) {
  for (int i = 0; i < 8; ++i) {
    const std::uint32_t sign = (to_bits(a.v[i]) >> 16) & 0x8000u;
    const float size = from_bits(to_bits(a.v[i]) & 0x7fffffffu);
    std::uint32_t bits = round_off(to_bits(size) - (112u << 23), 13);
    // Beside 0.5, the last bit of an fp32 is worth 2^-24, as is that of a subnormal fp16.
    if (size < 0x1p-14f) bits = to_bits(size + 0.5f) - to_bits(0.5f);
    if (size >= 65520.0f) bits = 0x7c00u;
    if (size != size) bits = 0x7e00u;
    to[i] = static_cast<std::uint16_t>(sign | bits);
  }
}

inline void store_bfloat16(std::uint16_t* to, Vec a) {
  for (int i = 0; i < 8; ++i) {
    to[i] = static_cast<std::uint16_t>(a.v[i] == a.v[i] ? round_off(to_bits(a.v[i]), 16) : 0xffffu);
  }
}

}  // namespace gatlab::cpu::portable
