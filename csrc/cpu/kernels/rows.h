/// \file
/// \brief Reading and writing the rows of a caller's matrix.
///
/// The kernels compute in fp32. Such rows are used in place; others pass through scratch memory.
#pragma once

#include "shape.h"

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
  // To GCC a prefetch has no effect, so it deletes calls of functions that do nothing else. This
  // empty instruction counts as an effect.
  __asm__ volatile("");
#elif defined(GATLAB_AVX2)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T1);
#endif
}

/// How many of `count` items a vector that starts at item `first` holds.
inline int lanes_from(Index first, Index count) {
  return count - first < kLanes ? static_cast<int>(count - first) : kLanes;
}

/// A caller's dense matrix of any DataType. It may be null.
struct Matrix {
  const void* data;
  DataType dtype;
  Index num_rows;
  int heads, width;

  Index row_size() const { return Index{heads} * width; }
  Index item_bytes() const { return dtype == DataType::kFloat32 ? 4 : 2; }
};

/// What reading and writing share: the rows' addresses, and scratch memory for a batch of copies.
class RowAccess {
 public:
  template <typename Take>
  RowAccess(Matrix matrix, int max_rows, Take take)
      : dtype_(matrix.dtype),
        size_(matrix.row_size()),
        row_bytes_(size_ * matrix.item_bytes()),
        data_(static_cast<char*>(const_cast<void*>(matrix.data))),
        in_place_(dtype_ == DataType::kFloat32 && matrix.width >= kLanes),
        copies_(take(data_ && !in_place_ ? max_rows * (size_ + kLanes) : 0)) {}

  explicit operator bool() const { return data_ != nullptr; }

  /// Of a long row only the start: the processor then follows it by itself, and does that better.
  void prefetch_row(Index row) const {
    const char* const start = address<char>(row);
    const Index bytes = row_bytes_ <= 512 ? row_bytes_ : 256;
    for (Index at = 0; at < bytes; at += 64) prefetch(start + at);
    prefetch(start + bytes - 1);  // a row need not start with a cache line
  }

 protected:
  template <typename Item = float>
  Item* address(Index row) const {
    return reinterpret_cast<Item*>(data_ + row * row_bytes_);
  }
  float* copy_number(int number) const { return copies_ + number * (size_ + kLanes); }

  const DataType dtype_;
  const Index size_, row_bytes_;
  char* const data_;
  const bool in_place_;  // whether its vectors are fp32 and stay within their row
  float* const copies_;
};

/// Rows in fp32, each valid until this matrix is read again.
class RowReader : public RowAccess {
 public:
  /// `max_rows` is the most that are needed at once.
  template <typename Take>
  RowReader(Matrix matrix, int max_rows, Take take) : RowAccess(matrix, max_rows, take) {
    // A narrow head's vector may end in one of the next rows, but not beyond the matrix.
    if (dtype_ == DataType::kFloat32) readable_ = matrix.num_rows - (in_place_ ? 0 : kLanes);
  }

  const float* operator[](Index row) const { return read(row, 0); }

  /// The rows `row_of(0)` to `row_of(count - 1)`.
  template <typename RowOf>
  const float* const* gather(int count, RowOf row_of) const {
    for (int i = 0; i < count; ++i) gathered_[i] = read(row_of(i), i);
    return gathered_;
  }

 private:
  const float* read(Index row, int number) const {
    return row < readable_ ? address(row) : convert(row, copy_number(number));
  }

  GATLAB_NO_INLINE const float* convert(Index row, float* to) const {
    if (dtype_ == DataType::kFloat32) return copy(to, address(row), size_), to;
    const auto widen = [half = dtype_ == DataType::kFloat16](const std::uint16_t* bits) {
      return half ? load_float16(bits) : load_bfloat16(bits);
    };
    const std::uint16_t* const from = address<std::uint16_t>(row);
    const Index size = size_, whole = size / kLanes * kLanes;
    for (Index at = 0; at < whole; at += kLanes) store(to + at, widen(from + at));
    if (whole == size) return to;
    std::uint16_t rest[kLanes] = {};
    std::memcpy(rest, from + whole, 2 * (size - whole));
    store(to + whole, widen(rest));
    return to;
  }

  Index readable_ = 0;  // the rows below this one are read in place
  mutable const float* gathered_[kBatchEdges];
};

/// Takes rows in fp32. Their vectors must be stored from left to right: a narrow head's vector
/// spills into the next head, which then overwrites that.
class RowWriter : public RowAccess {
 public:
  using RowAccess::RowAccess;

  /// Calls `fill(rows)`, and sees to it that those become the rows `row_of(0)`, `row_of(1)`, ...
  template <typename RowOf, typename Fill>
  void scatter(int count, RowOf row_of, Fill fill) const {
    float* rows[kBatchEdges];
    for (int i = 0; i < count; ++i) rows[i] = in_place_ ? address(row_of(i)) : copy_number(i);
    fill(rows);
    for (int i = 0; i < count && !in_place_; ++i) convert(rows[i], row_of(i));
  }

  /// Writes one row, of which `value(slot)` gives the vectors of the first `heads` heads.
  template <typename Value>
  void write(Index row, const Shape& shape, int heads, Value value) const {
    float* const to = in_place_ ? address(row) : copy_number(0);
    shape.for_slots(heads, [=](Slot at) { store(to + at.start, value(at)); });
    if (!in_place_) convert(to, row);
  }

  void write_sums(Index row, const Shape& shape, const float* sums) const {
    write(row, shape, shape.heads, [=](Slot at) { return load(sums + at.sum); });
  }

 private:
  GATLAB_NO_INLINE void convert(const float* from, Index row) const {
    if (dtype_ == DataType::kFloat32) return copy(address(row), from, size_);
    const auto narrow = [half = dtype_ == DataType::kFloat16](std::uint16_t* bits, Vec value) {
      half ? store_float16(bits, value) : store_bfloat16(bits, value);
    };
    std::uint16_t* const to = address<std::uint16_t>(row);
    const Index size = size_, whole = size / kLanes * kLanes;
    for (Index at = 0; at < whole; at += kLanes) narrow(to + at, load(from + at));
    if (whole == size) return;
    std::uint16_t rest[kLanes];
    narrow(rest, load(from + whole));
    std::memcpy(to + whole, rest, 2 * (size - whole));
  }
};

}  // namespace gatlab::cpu::GATLAB_ISA
