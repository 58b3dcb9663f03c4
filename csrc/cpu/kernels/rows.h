/// \file
/// \brief Rows of features: reading and writing them, and the loops over one of them.
///
/// The kernels compute on one format only, fp32 with each head padded by zeros to whole vectors.
/// A buffer in that format is read in place; any other is converted, one row at a time.
#pragma once

#include <cstring>

#include "activations.h"

namespace gatlab::cpu::GATLAB_ISA {

/// An int32 or int64 array. The branch always goes the same way, so it costs next to nothing.
struct Indices {
  const void* data;
  IndexType type;

  Index operator[](Index i) const {
    return type == IndexType::kInt32 ? static_cast<const std::int32_t*>(data)[i]
                                     : static_cast<const std::int64_t*>(data)[i];
  }
};

/// Starts to fetch memory that will be read soon. The processor cannot guess a neighbour's address.
inline void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address, 0, 2);  // for reading, into the second-level cache
#elif defined(GATLAB_AVX2)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T1);
#endif
}

inline void fill_zero(float* to, Index count) { std::memset(to, 0, count * sizeof(float)); }

/// How many of `count` items a vector that starts at item `first` holds.
inline int lanes_from(int first, int count) {
  return count - first < kLanes ? count - first : kLanes;
}

/// How a row divides into heads.
struct Shape {
  int heads, width, padded;

  Shape(int num_heads, int head_width)
      : heads(num_heads), width(head_width), padded((head_width + kLanes - 1) / kLanes * kLanes) {}

  Index size() const { return Index{heads} * padded; }

  /// Calls `body(head, lanes)` for every eight heads. One number per head makes one vector, so the
  /// softmax of eight heads costs as much as that of one.
  template <typename Body>
  void for_heads(Body body) const {
    for (int head = 0, end = heads; head < end; head += kLanes) body(head, lanes_from(head, end));
  }

  /// Calls `body(head, at)` for every vector of a row.
  template <typename Body>
  void for_vectors(Body body) const {
    const int count = heads, step = padded;  // copies, which no store in `body` can change
    if (step == kLanes) {
      for (int head = 0; head < count; ++head) body(head, Index{head} * kLanes);
      return;
    }
    Index at = 0;
    for (int head = 0; head < count; ++head) {
      for (const Index end = at + step; at < end; at += kLanes) body(head, at);
    }
  }

  /// Writes to `sums[head]` the sum of `term(at)` over that head's features.
  template <typename Term>
  void sum_heads(float* sums, Term term) const {
    const int step = padded;
    for_heads([&](int head, int lanes) {
      Vec partial[kLanes];
      Index at = Index{head} * step;
      for (int i = 0; i < lanes; ++i) {
        const Index end = at + step;
        Vec sum = term(at);
        while ((at += kLanes) < end) sum = sum + term(at);
        partial[i] = sum;
      }
      store(sums + head, lane_sums(partial), lanes);
    });
  }

  /// `sums[head] = a . b`, head by head.
  void dot(float* sums, const float* a, const float* b) const {
    sum_heads(sums, [=](Index at) { return load(a + at) * load(b + at); });
  }

  /// `total += factors[head] * row`, head by head.
  void add_scaled(float* total, const float* factors, const float* row) const {
    for_vectors([=](int head, Index at) {
      store(total + at, fma(factors[head], load(row + at), load(total + at)));
    });
  }

  /// `total += row`.
  void add(float* total, const float* row) const {
    for_vectors([=](int, Index at) { store(total + at, load(total + at) + load(row + at)); });
  }
};

/// A caller's dense matrix of any DataType.
class Rows {
 public:
  /// `stage` has room for one padded row. The matrix's first `skip` elements are passed over.
  Rows(const void* data, DataType dtype, Shape shape, float* stage = nullptr, Index skip = 0)
      : dtype_(dtype),
        shape_(shape),
        item_bytes_(dtype == DataType::kFloat32 ? 4 : 2),
        row_bytes_(Index{shape.heads} * shape.width * item_bytes_),
        data_(static_cast<char*>(const_cast<void*>(data)) + skip * item_bytes_),
        stage_(stage),
        in_place_(dtype == DataType::kFloat32 && shape.width == shape.padded) {}

  explicit operator bool() const { return data_ != nullptr; }

  /// A padded fp32 row, valid until the next one is asked for.
  const float* operator[](Index row) const {
    return in_place_ ? reinterpret_cast<const float*>(data_ + row * row_bytes_) : convert(row);
  }

  /// Rounds a padded fp32 row to the matrix's type and stores it.
  void write(Index row, const float* values) const {
    for_pieces(row, [&](char* to, Index at, int count) {
      const Vec value = load(values + at);
      if (dtype_ == DataType::kFloat32) return store(reinterpret_cast<float*>(to), value, count);
      std::uint16_t bits[kLanes];
      dtype_ == DataType::kFloat16 ? store_float16(bits, value) : store_bfloat16(bits, value);
      copy_bits(to, bits, count);
    });
  }

  void prefetch_row(Index row) const {
    const char* const start = data_ + row * row_bytes_;
    for (Index at = 0; at < row_bytes_; at += 64) prefetch(start + at);
  }

 private:
  const float* convert(Index row) const {
    for_pieces(row, [&](const char* from, Index at, int count) {
      if (dtype_ == DataType::kFloat32) {
        return store(stage_ + at, load(reinterpret_cast<const float*>(from), count));
      }
      std::uint16_t bits[kLanes] = {};
      copy_bits(bits, from, count);
      store(stage_ + at, dtype_ == DataType::kFloat16 ? load_float16(bits) : load_bfloat16(bits));
    });
    return stage_;
  }

  // A copy of known length is one instruction.
  static void copy_bits(void* to, const void* from, int count) {
    count == kLanes ? std::memcpy(to, from, 2 * kLanes) : std::memcpy(to, from, 2 * count);
  }

  // Calls `body(address, at, count)` for each run of elements that makes one padded vector.
  template <typename Body>
  void for_pieces(Index row, Body body) const {
    char* address = data_ + row * row_bytes_;
    const Shape shape = shape_;
    const int item_bytes = item_bytes_;
    if (shape.width == shape.padded) {
      for (Index at = 0; at < shape.size(); at += kLanes)
        body(address + at * item_bytes, at, kLanes);
      return;
    }
    shape.for_vectors([&](int head, Index at) {
      const int count = lanes_from(static_cast<int>(at - Index{head} * shape.padded), shape.width);
      body(address, at, count);
      address += count * item_bytes;
    });
  }

  DataType dtype_;
  Shape shape_;
  int item_bytes_;
  Index row_bytes_;
  char* data_;
  float* stage_;
  bool in_place_;
};

}  // namespace gatlab::cpu::GATLAB_ISA
