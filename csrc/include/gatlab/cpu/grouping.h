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

/// \brief A list of edges, and the self-loops that a layer wants in place of those among them.
struct EdgeList {
  /// The type of `ends`.
  IndexType index_type = IndexType::kInt64;
  /// `[2, num_given]`: the sources, and then the destinations.
  const void* ends = nullptr;
  /// The length of the list.
  std::int32_t num_given = 0;
  /// The number of sources.
  std::int32_t num_src_nodes = 0;
  /// The number of destinations.
  std::int32_t num_dst_nodes = 0;
  /// So many of the first nodes get a self-loop, after all other edges. With 0 the list stays
  /// whole.
  std::int32_t num_loops = 0;
};

/// \brief Edges in a run for each node of one side.
///
/// The arrays of edges need room for `num_given + num_loops` of them, which must fit into 31 bits.
struct Runs {
  /// `[nodes + 1]`: where each node's run starts, and then the number of edges.
  std::int32_t* offsets = nullptr;
  /// The node at each edge's other end.
  std::int32_t* neighbours = nullptr;
  /// By destination, each edge's id. By source, its position in the runs by destination.
  std::int32_t* places = nullptr;
};

/// \brief Checks a list of edges, replaces its self-loops, and groups it by both of its ends.
///
/// With a new graph in every step, this spares a layer two dozen of PyTorch's operations.
///
/// \param[in] edges The list.
/// \param[out] by_destination The graph in CSC form.
/// \param[out] by_source Its reverse.
/// \param[out] old_ids `[num_given]`: the place in the list of each edge that stays.
/// \param[out] destinations `[num_given]`: the destination of each edge that stays.
/// \returns The number of edges with the new self-loops; -1 if an id is out of range.
/// \python \py{nn.GATConv} and the other layers, to make a \py{CscGraph} on a CPU
/// \lessons \lesson{01_graphs_as_arrays}
std::int32_t group_edges(const EdgeList& edges, const Runs& by_destination, const Runs& by_source,
                         std::int64_t* old_ids, std::int64_t* destinations);

/// @}

}  // namespace gatlab::cpu
