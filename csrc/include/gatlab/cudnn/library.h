/// \file
/// \brief Finding cuDNN's functions at run time.
#pragma once

#include <string>

#include "gatlab/cudnn/abi.h"
#include "gatlab/cudnn/error.h"
#include "gatlab/cudnn/shared_object.h"

namespace gatlab::cudnn {

/// \defgroup cudnn_library Loading cuDNN
/// \brief How one build of gatlab works with any cuDNN, or with none.
///
/// A program that is *linked* against cuDNN does not start where cuDNN is missing or older. gatlab
/// opens the library when it is first needed and asks for each function by name. The names are
/// also the version check: the GAT functions exist from cuDNN 9.28 on.
/// @{

/// \brief One C function of cuDNN, which throws where the original returns a failure.
/// \tparam Signature Its type, from \ref cudnn_abi.
template <typename Signature>
struct Function {
  const char* name;              ///< Its exported name.
  Signature* address = nullptr;  ///< Where the loader put it.

  /// \brief Calls it.
  /// \tparam Args The types of the arguments.
  /// \param[in] args The arguments, in the order of `Signature`.
  /// \throws CallError if it fails.
  template <typename... Args>
  void operator()(Args... args) const {
    check(name, address(args...));
  }
};

/// \brief The six functions that gatlab calls.
struct Functions {
  /// GAT, forward.
  Function<abi::GatForward> gat_forward{"cudnnGnnMhaGatForward"};
  /// GAT, backward.
  Function<abi::GatBackward> gat_backward{"cudnnGnnMhaGatBackward"};
  /// GATv2, forward.
  Function<abi::GatV2Forward> gat_v2_forward{"cudnnGnnMhaGatV2Forward"};
  /// GATv2, backward.
  Function<abi::GatV2Backward> gat_v2_backward{"cudnnGnnMhaGatV2Backward"};
  /// Plain aggregation, forward.
  Function<abi::AggSimpleForward> agg_simple_forward{"cudnnGnnAggSimpleForward"};
  /// Plain aggregation, backward.
  Function<abi::AggSimpleBackward> agg_simple_backward{"cudnnGnnAggSimpleBackward"};
};

/// \brief An open `libcudnn_ext.so.9` with all six functions found.
///
/// That one file holds the graph operations. It needs no other part of cuDNN and no handle, and it
/// loads without a GPU. A Library never changes after its construction, so threads may share it.
class Library {
 public:
  /// \brief Opens the file and resolves the functions.
  /// \param[in] path The file `libcudnn_ext.so.9`.
  /// \throws LoadError if it is missing, damaged, too old, or another part of cuDNN.
  explicit Library(const std::string& path);

  /// \brief Says which copy of cuDNN this is.
  /// \return The path that it was opened with.
  const std::string& path() const noexcept { return path_; }

  /// \brief Gives access to the raw calls. Prefer the wrappers in \ref cudnn_operations.
  /// \return The functions, valid as long as this object lives.
  const Functions& functions() const noexcept { return functions_; }

 private:
  std::string path_;
  SharedObject object_;
  Functions functions_;
};

/// @}

}  // namespace gatlab::cudnn
