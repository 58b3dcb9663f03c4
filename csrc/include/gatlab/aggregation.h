/// \file
/// \brief The arguments of plain neighbourhood aggregation: the baseline without attention.
#pragma once

#include "gatlab/data_type.h"

namespace gatlab {

/// \defgroup aggregation Aggregation arguments
/// \brief What a reduction over each node's incoming edges needs to know.
/// @{

/// \brief How the rows that reach a destination become one row, column by column.
enum class Reduction {
  kSum,   ///< Their sum.
  kMean,  ///< Their mean: attention with equal weights.
  kMax,   ///< The largest value. Its gradient goes to the one edge that won.
  kMin,   ///< The smallest value. Its gradient goes to the one edge that won.
};

/// \brief The settings of one aggregation. Backward must get the same ones as forward.
///
/// A row of the output is `[reduced node features | reduced edge features | concat features]`.
/// A part of width 0 is left out, and its buffers are null.
struct AggregationOptions {
  /// The width of the source nodes' features.
  int node_dim = 0;
  /// The width of the edges' features. This or `node_dim` must be above 0.
  int edge_dim = 0;
  /// The width of the destinations' own features, which are appended without any reduction.
  int concat_dim = 0;
  /// The element type of all features, the output and the gradients.
  DataType dtype = DataType::kFloat32;
  /// The reduction of the node and the edge part.
  Reduction reduction = Reduction::kSum;
};

/// @}

}  // namespace gatlab
