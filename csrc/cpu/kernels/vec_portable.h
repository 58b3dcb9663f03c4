/// \file
/// \brief Eight floats on any processor.
#pragma once

#include <cstdint>
#include <cstring>

namespace gatlab::cpu::portable {

/// GCC and Clang turn arithmetic on four floats into SSE2, NEON or whatever the target has. The
/// same expressions compile for a single float.
#ifdef __GNUC__
using Part = float __attribute__((vector_size(16)));
using PartBits = std::uint32_t __attribute__((vector_size(16)));
#else
using Part = float;
using PartBits = std::uint32_t;
#endif
constexpr int kPartLanes = sizeof(Part) / sizeof(float), kParts = 8 / kPartLanes;

struct Vec {
  Part v[kParts];

  /// The same value in every lane.
  Vec(float x = 0.0f) {
    for (Part& part : v) part = x - Part{};
  }
};

template <typename To, typename From>
inline To bit_cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

inline std::uint32_t to_bits(float x) { return bit_cast<std::uint32_t>(x); }
inline float from_bits(std::uint32_t bits) { return bit_cast<float>(bits); }

template <typename Body>
inline Vec each_part(Body body) {
  Vec result;
  for (int i = 0; i < kParts; ++i) result.v[i] = body(i);
  return result;
}

// clang-format off
inline Vec operator+(Vec a, Vec b) { return each_part([&](int i) { return a.v[i] + b.v[i]; }); }
inline Vec operator-(Vec a, Vec b) { return each_part([&](int i) { return a.v[i] - b.v[i]; }); }
inline Vec operator*(Vec a, Vec b) { return each_part([&](int i) { return a.v[i] * b.v[i]; }); }
inline Vec operator/(Vec a, Vec b) { return each_part([&](int i) { return a.v[i] / b.v[i]; }); }
// clang-format on
inline Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }

/// Like the x86 instructions, `max` and `min` return `b` if either is NaN.
inline Vec max(Vec a, Vec b) {
  return each_part([&](int i) { return a.v[i] > b.v[i] ? a.v[i] : b.v[i]; });
}

inline Vec min(Vec a, Vec b) {
  return each_part([&](int i) { return a.v[i] < b.v[i] ? a.v[i] : b.v[i]; });
}

inline Vec if_positive(Vec test, Vec then, Vec otherwise) {
  return each_part([&](int i) { return test.v[i] > Part{} ? then.v[i] : otherwise.v[i]; });
}

/// Moves each float's lowest bits into its exponent field.
inline Vec shift_into_exponent(Vec a) {
  return each_part([&](int i) { return bit_cast<Part>(bit_cast<PartBits>(a.v[i]) << 23); });
}

inline Vec load(const float* from) {
  return each_part([&](int i) {
    Part part;
    std::memcpy(&part, from + i * kPartLanes, sizeof(part));
    return part;
  });
}

inline void store(float* to, Vec a) {
  for (int i = 0; i < kParts; ++i) std::memcpy(to + i * kPartLanes, &a.v[i], sizeof(Part));
}

template <typename Body>
inline Vec each_lane(Body body) {
  float lanes[8];
  for (int i = 0; i < 8; ++i) lanes[i] = body(i);
  return load(lanes);
}

/// Lane `i` of the result is the sum of row `i` of `[8, 8]` floats.
inline Vec lane_sums(const float* rows) {
  return each_lane([&](int i) {
    const float* const x = rows + 8 * i;
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]));
  });
}

/// Touches the first `count` floats only. The other lanes are 0.
inline Vec load(const float* from, int count) {
  if (count == 8) return load(from);
  return each_lane([&](int i) { return i < count ? from[i] : 0.0f; });
}

inline void store(float* to, Vec a, int count) {
  if (count == 8) return store(to, a);
  float lanes[8];
  store(lanes, a);
  for (int i = 0; i < 8; ++i) {
    if (i < count) to[i] = lanes[i];
  }
}

inline Vec load_float16(const std::uint16_t* from) {
  return each_lane([&](int i) {
    const std::uint32_t sign = (from[i] & 0x8000u) << 16, size = from[i] & 0x7fffu;
    // The exponent's bias is 15 in fp16 and 127 in fp32; all ones mean infinity or NaN in both.
    const float normal = from_bits((size << 13) + (size >= 0x7c00u ? 224u << 23 : 112u << 23));
    const float subnormal = static_cast<float>(static_cast<int>(size)) * 0x1p-24f;
    return from_bits(sign | to_bits(size < 0x400u ? subnormal : normal));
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
  float x[8];
  store(x, a);
  for (int i = 0; i < 8; ++i) {
    const std::uint32_t sign = (to_bits(x[i]) >> 16) & 0x8000u;
    const float size = from_bits(to_bits(x[i]) & 0x7fffffffu);
    std::uint32_t bits = round_off(to_bits(size) - (112u << 23), 13);
    // Beside 0.5, the last bit of an fp32 is worth 2^-24, as is that of a subnormal fp16.
    if (size < 0x1p-14f) bits = to_bits(size + 0.5f) - to_bits(0.5f);
    if (size >= 65520.0f) bits = 0x7c00u;
    if (size != size) bits = 0x7e00u;
    to[i] = static_cast<std::uint16_t>(sign | bits);
  }
}

inline void store_bfloat16(std::uint16_t* to, Vec a) {
  float x[8];
  store(x, a);
  for (int i = 0; i < 8; ++i) {
    to[i] = static_cast<std::uint16_t>(x[i] == x[i] ? round_off(to_bits(x[i]), 16) : 0xffffu);
  }
}

}  // namespace gatlab::cpu::portable
