#include "plan.h"

#include <algorithm>

namespace gatlab::cpu {
namespace {

// With 13 tasks, one of two threads would wait for the other's last. 16 shorter ones divide evenly.
Index cost_per_task(Index total) {
  if (total <= 2 * kTaskEdges) return kTaskEdges;
  const Index eights = (total - 1) / (8 * kTaskEdges) + 1;
  return (total - 1) / (8 * eights) + 1;
}

template <typename Offset>
Plan plan_for(const Offset* offsets, Index num_nodes) {
  const auto is_hub = [&](Index node) { return offsets[node + 1] - offsets[node] > kTaskEdges; };
  const Index most = cost_per_task(offsets[num_nodes] + num_nodes);
  Plan plan;
  for (Index node = 0; node < num_nodes;) {
    const Index first_node = node, first_edge = offsets[node];
    if (is_hub(node)) {
      const Index first_chunk = plan.num_chunks, end_edge = offsets[++node];
      for (Index edge = first_edge; edge < end_edge; edge += kTaskEdges) {
        const Index end = std::min(edge + kTaskEdges, end_edge);
        plan.tasks.push_back({first_node, node, edge, end, plan.num_chunks++, first_chunk});
      }
      plan.hubs.push_back({first_node, first_chunk, plan.num_chunks});
      continue;
    }
    // A node costs about as much as an edge, since its row must be written even if it has none.
    const auto cost = [&] { return (offsets[node] - first_edge) + (node - first_node); };
    while (node < num_nodes && !is_hub(node) && cost() < most) ++node;
    plan.tasks.push_back({first_node, node, first_edge, offsets[node], -1, -1});
  }
  return plan;
}

}  // namespace

Plan make_plan(const void* offsets, IndexType index_type, Index num_nodes) {
  return index_type == IndexType::kInt64
             ? plan_for(static_cast<const std::int64_t*>(offsets), num_nodes)
             : plan_for(static_cast<const std::int32_t*>(offsets), num_nodes);
}

}  // namespace gatlab::cpu
