/// \file
/// \brief A hint to the operating system about large buffers.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace gatlab::cpu {

/// Fresh memory costs a page fault per 4 kB, and rows read at random a page-table walk each. Pages
/// of 2 MB spare both. Many Linux systems give them only on request, and may still decline.
inline void prefer_huge_pages([[maybe_unused]] void* buffer, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::uintptr_t kPage = 1 << 21;
  const auto address = reinterpret_cast<std::uintptr_t>(buffer);
  const auto begin = (address + kPage - 1) / kPage * kPage, end = (address + bytes) / kPage * kPage;
  if (buffer && begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace gatlab::cpu
