#include "gatlab/cudnn/error.h"

namespace gatlab::cudnn {
namespace {

const char* advice(abi::Status status) {
  using abi::Status;
  constexpr const char* kCompiler =
      "cuDNN could not compile its kernels; it prints the cause on stderr. It needs CUDA's headers "
      "and an NVRTC of its own major version: `gatlab cudnn install` fetches a matching set.";
  switch (status) {
    case Status::kNotInitialized:
      return "This thread has no CUDA context. Call torch.cuda.set_device() in it first.";
    case Status::kArchMismatch:
      return "cuDNN's graph operations need a GPU of compute capability 8.0 (Ampere) or newer. "
             "Use backend=\"auto\" on this one.";
    case Status::kSharedMemoryInsufficient:
      return "The features are too wide for the GPU's shared memory. Use fewer or narrower heads, "
             "or backend=\"auto\".";
    case Status::kNotSupported:
    case Status::kCompilationFailed:
      return kCompiler;
    default:
      break;
  }
  // The other codes are refinements of their thousand.
  switch (static_cast<Status>(static_cast<int>(status) / 1000 * 1000)) {
    case Status::kBadParam:
      return "cuDNN refused an argument. Check for a null buffer, a graph without edges, heads "
             "that "
             "do not divide the feature width, or a leaky_relu slope of 0 or below.";
    case Status::kNotSupported:
      return "cuDNN does not support this call here. Use backend=\"auto\", and run `gatlab "
             "doctor`.";
    case Status::kInternalError:
      return "cuDNN could not use a GPU. Check that `nvidia-smi` shows one and that "
             "CUDA_VISIBLE_DEVICES does not hide it, or use backend=\"auto\".";
    case Status::kExecutionFailed:
      return "A kernel could not be compiled or launched; cuDNN prints the cause on stderr. Run "
             "`gatlab doctor`. If an earlier kernel faulted, restart the process with "
             "CUDA_LAUNCH_BLOCKING=1 to find it.";
    default:
      return "Run `gatlab doctor` to check the installation.";
  }
}

}  // namespace

LoadError::LoadError(const std::string& path, const std::string& reason)
    : std::runtime_error(path + " " + reason) {}

CallError::CallError(const std::string& function, abi::Status status)
    : std::runtime_error(function + " failed with status " +
                         std::to_string(static_cast<int>(status)) + ". " + advice(status)),
      status_(status) {}

void check(const char* function, abi::Status status) {
  if (status != abi::Status::kSuccess) throw CallError(function, status);
}

}  // namespace gatlab::cudnn
