#include "parallel.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

#ifdef __linux__
#include <dlfcn.h>
#endif

namespace gatlab::cpu {
namespace {

struct Loop {
  Index count;
  const std::function<void(Index, int)>& body;
  std::atomic<Index> next_item{0};
  std::atomic<int> next_worker{0};
};

void work(void* argument) {
  Loop& loop = *static_cast<Loop*>(argument);
  const int worker = loop.next_worker++;
  for (Index item; (item = loop.next_item++) < loop.count;) loop.body(item, worker);
}

// PyTorch's OpenMP threads spin for a while after each of its operations, and would compete with
// threads of ours. So ours are the same ones: this is the entry point of the OpenMP runtime that
// the process has loaded already, if any. Linking to one could bring in a second.
using OpenMpParallel = void (*)(void (*)(void*), void*, unsigned num_threads, unsigned flags);

OpenMpParallel loaded_openmp() {
#ifdef __linux__
  static const auto found = reinterpret_cast<OpenMpParallel>(dlsym(RTLD_DEFAULT, "GOMP_parallel"));
  return found;
#else
  return nullptr;
#endif
}

}  // namespace

void parallel_for(Index count, int num_threads, const std::function<void(Index, int)>& body) {
  Loop loop{count, body};
  if (count <= 1 || num_threads <= 1) return work(&loop);
  // Always the full team: OpenMP ends the threads that a smaller one leaves out.
  if (const auto run = loaded_openmp()) return run(work, &loop, num_threads, 0);

  std::vector<std::thread> helpers;
  try {
    for (Index i = 1; i < std::min<Index>(num_threads, count); ++i)
      helpers.emplace_back(work, &loop);
  } catch (const std::system_error&) {
    // The system has no more threads to give. Those that exist do all the items.
  }
  work(&loop);
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace gatlab::cpu
