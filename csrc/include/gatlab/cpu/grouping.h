/// \file
/// \brief Sorting a list of edges into compressed form on the CPU.
#pragma once

#include <cstdint>

#include "gatlab/graph.h"

namespace gatlab::cpu {

/// \addtogroup cpu_operations
/// @{

/// \brief Groups a list by node, with a counting sort: two passes, and no comparison.
///
/// The first pass counts each node's entries, which tells where its run starts. The second puts
/// each entry into the next free place of its run, so a node's entries keep their order.
///
/// \param[in] index_type The element type of the three arrays.
/// \param[in] nodes `[count]` ids, such as the edges' destinations. They are not checked: each must
///   be at least 0 and below `num_nodes`.
/// \param[in] count The length of the list.
/// \param[in] num_nodes The number of nodes.
/// \param[out] offsets `[num_nodes + 1]`: where each node's run starts, and then `count`.
/// \param[out] places `[count]`: the places in the list, run after run.
/// \python \py{CscGraph}, to build a graph and its reverse on a CPU
/// \lessons \lesson{01_graphs_as_arrays}
void group_by_node(IndexType index_type, const void* nodes, std::int64_t count,
                   std::int64_t num_nodes, void* offsets, void* places);

/// @}

}  // namespace gatlab::cpu
