/// \file
/// \brief The three steps of attention as separate CPU kernels, for a score of one's own.
#pragma once

#include "gatlab/cpu/operations.h"

namespace gatlab::cpu {

/// \defgroup cpu_steps CPU steps
/// \brief A dot product per edge, a softmax per destination, and a weighted sum.
///
/// They use the tasks, the loops and the vector code of \ref cpu_operations, and keep its promises.
/// @{

/// \brief The four factors of an edge `e` from `j` to `i`. A null factor counts as 1.
///
/// A row has `heads * width` features. Everything that belongs to an edge is stored by edge id.
struct Factors {
  float* weight = nullptr;  ///< `[num_edges, heads]`.
  void* key = nullptr;      ///< A row for each source.
  void* query = nullptr;    ///< A row for each destination.
  void* gate = nullptr;     ///< A row for each edge.
};

/// \brief Multiplies three of the factors, and sums the product to the shape of the fourth.
///
/// In the shape of the weight, the result is a dot product for each edge. In the shape of the
/// query, it is a weighted sum for each destination. One pass over the edges gives every result
/// that has a buffer. For a result in the shape of the key, pass the reversed graph.
///
/// \param[in] resources Threads, instruction set and scratch memory.
/// \param[in] graph The edges. The reverse arrays are not read.
/// \param[in] dtype The element type of all rows.
/// \param[in] heads The number of heads.
/// \param[in] width The features of one head.
/// \param[in] given The factors. A result for the query or the weight needs a key or a gate. A
///   result for the weight or the gate needs a query.
/// \param[out] results Buffers for the results, or null. `key` is not used.
/// \throws std::invalid_argument if a size is below 1, or the instruction set is not compiled.
/// \python \py{edge_dot}, \py{weighted_sum}, \py{agg_simple}, with `backend="cpu"`
/// \lessons \lesson{02_attention_by_hand}
void contract(const Resources& resources, const GraphView& graph, DataType dtype, int heads,
              int width, const Factors& given, const Factors& results);

/// \brief Takes a softmax over the edges into each destination. Minus infinity masks an edge.
/// \param[in] resources Threads, instruction set and scratch memory.
/// \param[in] graph The edges. The reverse arrays are not read.
/// \param[in] heads The number of heads.
/// \param[in] logits `[num_edges, heads]`, by edge id.
/// \param[out] weights Receives the softmax, in the same layout.
/// \throws std::invalid_argument as contract() does.
/// \python \py{edge_softmax}, with `backend="cpu"`
/// \lessons \lesson{02_attention_by_hand}
void edge_softmax(const Resources& resources, const GraphView& graph, int heads,
                  const float* logits, float* weights);

/// @}

}  // namespace gatlab::cpu
