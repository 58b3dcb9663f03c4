// Stands in for libcudnn_ext.so.9. A call returns its stream argument as the status.
#include <chrono>
#include <csignal>
#include <cstdint>
#include <thread>

#ifdef CRASH_ON_LOAD
static const int crashed = std::raise(SIGSEGV);
#endif

#define ENTRY(name)                                                               \
  extern "C" int name(std::intptr_t stream) {                                     \
    if (stream == 0) std::this_thread::sleep_for(std::chrono::milliseconds(200)); \
    return static_cast<int>(stream);                                              \
  }

ENTRY(cudnnGnnAggSimpleForward)
ENTRY(cudnnGnnAggSimpleBackward)
#ifndef TOO_OLD
ENTRY(cudnnGnnMhaGatForward)
ENTRY(cudnnGnnMhaGatBackward)
ENTRY(cudnnGnnMhaGatV2Forward)
ENTRY(cudnnGnnMhaGatV2Backward)
#ifndef VERSION_9_28
ENTRY(cudnnGnnMhaSimpleForward)
ENTRY(cudnnGnnMhaSimpleBackward)
ENTRY(cudnnGnnAggHgBasisPostForward)
ENTRY(cudnnGnnAggHgBasisPostBackward)
#endif
#endif
#ifdef DISPATCHER
ENTRY(cudnnCreate)
#endif
