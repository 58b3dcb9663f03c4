/// \file
/// \brief A parallel loop that shares PyTorch's threads where it can.
#pragma once

#include <functional>

#include "job.h"

namespace gatlab::cpu {

/// Calls `body(item, worker)` for each item below `count`. A thread takes the next item whenever it
/// is free. `worker` is below `num_threads` and is one thread's alone. `body` must not throw.
void parallel_for(Index count, int num_threads, const std::function<void(Index, int)>& body);

}  // namespace gatlab::cpu
