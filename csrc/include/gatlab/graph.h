/// \file
/// \brief A graph in compressed sparse column (CSC) form, as native code sees it.
#pragma once

#include <cstdint>

/// \brief gatlab's native core. It receives raw buffers and knows nothing of Python or PyTorch.
namespace gatlab {

/// \defgroup graph Graphs
/// \brief The arrays that say which node listens to which.
/// @{

/// \brief The integer type of all arrays of one graph.
enum class IndexType {
  kInt32,  ///< `int32_t`: half the memory traffic, for fewer than 2^31 nodes and edges.
  kInt64,  ///< `int64_t`: for anything larger.
};

/// \brief A borrowed view of a graph whose edges are grouped by destination.
///
/// Attention normalises over the edges that *enter* a node, so those are stored side by side.
/// Destination `i` owns the *CSC positions* from `offsets[i]` up to, but not including,
/// `offsets[i + 1]`. For the edges `2>0, 0>1, 1>0`, in that order:
///
/// \code{.cpp}
/// offsets        = {0, 2, 3, 3}  // node 0 has two incoming edges, node 1 one, node 2 none
/// indices        = {2, 1, 0}     // their sources
/// map_csc_to_coo = {0, 2, 1}     // their places in the user's list
/// \endcode
///
/// The view owns nothing and checks nothing: an index out of range is a wild read. The Python
/// class `gatlab.CscGraph` validates the arrays once, so that no kernel has to.
struct GraphView {
  /// Where each destination's edges start: `[num_dst_nodes + 1]`, rising from 0 to `num_edges`.
  const void* offsets = nullptr;
  /// The source of the edge at each CSC position: `[num_edges]`.
  const void* indices = nullptr;
  /// The user's id of the edge at each CSC position: `[num_edges]`. Edge features, the dropout mask
  /// and attention are all stored by that id. Null means that id and position are the same.
  const void* map_csc_to_coo = nullptr;
  /// Where each *source's* edges start in `map_rev_to_coo`: `[num_src_nodes + 1]`. Only a
  /// deterministic backward pass reads it; otherwise it may be null.
  const void* csc_rev_offsets = nullptr;
  /// The user's edge ids, grouped by source: `[num_edges]`. Null together with `csc_rev_offsets`.
  const void* map_rev_to_coo = nullptr;
  /// How many nodes can send.
  std::int64_t num_src_nodes = 0;
  /// How many nodes can receive. It differs from `num_src_nodes` in a bipartite graph.
  std::int64_t num_dst_nodes = 0;
  /// How many edges there are. Duplicates each count.
  std::int64_t num_edges = 0;
  /// The element type of all five arrays.
  IndexType index_type = IndexType::kInt32;
};

/// @}

}  // namespace gatlab
