/// \file
/// \brief Cutting a graph into tasks of equal cost.
#pragma once

#include <vector>

#include "job.h"

namespace gatlab::cpu {

struct Plan {
  std::vector<Task> tasks;
  std::vector<Hub> hubs;
  Index num_chunks = 0;
};

/// Plans a pass over the edges in the order that `offsets` groups them.
Plan make_plan(const void* offsets, IndexType index_type, Index num_nodes);

}  // namespace gatlab::cpu
