#include "gatlab/cpu/grouping.h"

#include <algorithm>
#include <numeric>

namespace gatlab::cpu {
namespace {

template <typename Id>
void group(const void* list, std::int64_t count, std::int64_t num_nodes, void* starts, void* out) {
  const Id* const nodes = static_cast<const Id*>(list);
  Id *const offsets = static_cast<Id*>(starts), *const places = static_cast<Id*>(out);
  std::fill_n(offsets, num_nodes + 1, 0);
  for (std::int64_t i = 0; i < count; ++i) ++offsets[nodes[i]];
  std::partial_sum(offsets, offsets + num_nodes + 1, offsets);
  // Each offset is now the end of its run. Filling the runs backwards moves it to the start.
  for (std::int64_t i = count - 1; i >= 0; --i) places[--offsets[nodes[i]]] = static_cast<Id>(i);
}

}  // namespace

void group_by_node(IndexType index_type, const void* nodes, std::int64_t count,
                   std::int64_t num_nodes, void* offsets, void* places) {
  const auto run = index_type == IndexType::kInt64 ? group<std::int64_t> : group<std::int32_t>;
  run(nodes, count, num_nodes, offsets, places);
}

}  // namespace gatlab::cpu
