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

// Writes the edges that stay, and returns their number. -1 if an id is out of range.
template <typename Id>
std::int32_t read_edges(const EdgeList& edges, std::int32_t* sources, std::int32_t* destinations,
                        std::int64_t* old_ids) {
  const Id *const src = static_cast<const Id*>(edges.ends), *const dst = src + edges.num_given;
  std::int32_t count = 0;
  for (std::int32_t i = 0; i < edges.num_given; ++i) {
    const Id from = src[i], to = dst[i];
    if (from < 0 || from >= edges.num_src_nodes || to < 0 || to >= edges.num_dst_nodes) return -1;
    if (from == to && edges.num_loops > 0) continue;
    sources[count] = static_cast<std::int32_t>(from);
    destinations[count] = static_cast<std::int32_t>(to);
    old_ids[count++] = i;
  }
  return count;
}

}  // namespace

void group_by_node(IndexType index_type, const void* nodes, std::int64_t count,
                   std::int64_t num_nodes, void* offsets, void* places) {
  const auto run = index_type == IndexType::kInt64 ? group<std::int64_t> : group<std::int32_t>;
  run(nodes, count, num_nodes, offsets, places);
}

std::int32_t group_edges(const EdgeList& edges, const Runs& by_destination, const Runs& by_source,
                         std::int64_t* old_ids, std::int64_t* destinations) {
  // The list waits in the arrays that are written last.
  std::int32_t *const src = by_source.places, *const dst = by_source.neighbours;
  const auto read =
      edges.index_type == IndexType::kInt64 ? read_edges<std::int64_t> : read_edges<std::int32_t>;
  const std::int32_t num_kept = read(edges, src, dst, old_ids), count = num_kept + edges.num_loops;
  if (num_kept < 0) return -1;
  std::copy_n(dst, num_kept, destinations);
  std::iota(src + num_kept, src + count, 0);
  std::iota(dst + num_kept, dst + count, 0);

  const auto [offsets, sources, ids] = by_destination;
  group<std::int32_t>(dst, count, edges.num_dst_nodes, offsets, ids);
  for (std::int32_t k = 0; k < count; ++k) sources[k] = src[ids[k]];

  group<std::int32_t>(sources, count, edges.num_src_nodes, by_source.offsets, by_source.places);
  for (std::int32_t k = 0; k < count; ++k) {
    const std::int32_t id = ids[by_source.places[k]];
    dst[k] = id < num_kept ? static_cast<std::int32_t>(destinations[id]) : id - num_kept;
  }
  return count;
}

}  // namespace gatlab::cpu
