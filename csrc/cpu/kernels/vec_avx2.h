/// \file
/// \brief Eight floats in one AVX2 register. `vec_portable.h` documents the operations.
#pragma once

#include <immintrin.h>

#include <cstdint>

namespace gatlab::cpu::avx2 {

struct Vec {
  __m256 v;

  Vec(float x = 0.0f) : v(_mm256_set1_ps(x)) {}
  Vec(__m256 x) : v(x) {}
};

inline Vec operator+(Vec a, Vec b) { return _mm256_add_ps(a.v, b.v); }
inline Vec operator-(Vec a, Vec b) { return _mm256_sub_ps(a.v, b.v); }
inline Vec operator*(Vec a, Vec b) { return _mm256_mul_ps(a.v, b.v); }
inline Vec operator/(Vec a, Vec b) { return _mm256_div_ps(a.v, b.v); }
inline Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a.v, b.v, c.v); }
inline Vec max(Vec a, Vec b) { return _mm256_max_ps(a.v, b.v); }
inline Vec min(Vec a, Vec b) { return _mm256_min_ps(a.v, b.v); }

inline Vec if_positive(Vec test, Vec then, Vec otherwise) {
  return _mm256_blendv_ps(otherwise.v, then.v,
                          _mm256_cmp_ps(test.v, _mm256_setzero_ps(), _CMP_GT_OQ));
}

inline Vec shift_into_exponent(Vec a) {
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a.v), 23));
}

// Each step adds halves of two vectors, and packs the results into one.
inline Vec lane_sums(const float* rows) {
  const auto halves = [&](int i) {
    const __m256 a = _mm256_loadu_ps(rows + 8 * i), b = _mm256_loadu_ps(rows + 8 * (i + 4));
    return _mm256_add_ps(_mm256_blend_ps(a, b, 0xf0), _mm256_permute2f128_ps(a, b, 0x21));
  };
  const auto quarters = [](__m256 a, __m256 b) {
    return _mm256_add_ps(_mm256_shuffle_ps(a, b, 0x44), _mm256_shuffle_ps(a, b, 0xee));
  };
  const __m256 a = quarters(halves(0), halves(1)), b = quarters(halves(2), halves(3));
  return _mm256_add_ps(_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xdd));
}

inline Vec load(const float* from) { return _mm256_loadu_ps(from); }
inline void store(float* to, Vec a) { _mm256_storeu_ps(to, a.v); }

inline Vec load(const float* from, int count) {
  if (count == 8) return load(from);
  const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lanes));
}

// By halves, because a masked store is slow on AMD's processors.
inline void store(float* to, Vec a, int count) {
  if (count == 8) return store(to, a);
  __m128 rest = _mm256_castps256_ps128(a.v);
  if (count & 4) {
    _mm_storeu_ps(to, rest);
    to += 4;
    rest = _mm256_extractf128_ps(a.v, 1);
  }
  if (count & 2) {
    _mm_storeu_si64(to, _mm_castps_si128(rest));
    to += 2;
    rest = _mm_movehl_ps(rest, rest);
  }
  if (count & 1) _mm_store_ss(to, rest);
}

inline __m128i load_bits(const std::uint16_t* from) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
}

inline Vec load_float16(const std::uint16_t* from) { return _mm256_cvtph_ps(load_bits(from)); }

inline Vec load_bfloat16(const std::uint16_t* from) {
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_bits(from)), 16));
}

inline void store_float16(std::uint16_t* to, Vec a) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(a.v, _MM_FROUND_TO_NEAREST_INT));
}

inline void store_bfloat16(std::uint16_t* to, Vec a) {
  const __m256i bits = _mm256_castps_si256(a.v);
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
  const __m256i bias = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff));
  const __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(a.v, a.v, _CMP_UNORD_Q));
  const __m256i top = _mm256_srli_epi32(_mm256_or_si256(_mm256_add_epi32(bits, bias), is_nan), 16);
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_packus_epi32(_mm256_castsi256_si128(top), _mm256_extracti128_si256(top, 1)));
}

}  // namespace gatlab::cpu::avx2
