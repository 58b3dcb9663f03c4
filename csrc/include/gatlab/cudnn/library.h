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
/// also the version check: the GAT functions exist from cuDNN 9.28 on. The functions that came with
/// 9.29 are optional, so that 9.28 still serves GAT.
/// @{

/// \brief One C function of cuDNN, which throws where the original returns a failure.
/// \tparam Signature Its type, from \ref cudnn_abi.
template <typename Signature>
struct Function {
  const char* name;              ///< Its exported name.
  const char* since = "9.28";    ///< The first cuDNN that gatlab can call it in.
  Signature* address = nullptr;  ///< Where the loader put it; null if this cuDNN lacks it.

  /// \brief Calls it.
  /// \tparam Args The types of the arguments.
  /// \param[in] args The arguments, in the order of `Signature`.
  /// \throws LoadError if this cuDNN lacks it.
  /// \throws CallError if it fails.
  /// \python \py{mha_gat}, \py{mha_gat_v2}, \py{mha_simple}, \py{agg_simple}
  /// \lessons \lesson{08_inside_the_binding}
  template <typename... Args>
  void operator()(Args... args) const {
    if (address == nullptr) {
      throw LoadError(name, std::string("is missing: it needs cuDNN ") + since + " or newer");
    }
    check(name, address(args...));
  }
};

/// \brief The functions that gatlab calls.
struct Functions {
  /// GAT, forward.
  Function<abi::GatForward> gat_forward{"cudnnGnnMhaGatForward"};
  /// GAT, backward.
  Function<abi::GatBackward> gat_backward{"cudnnGnnMhaGatBackward"};
  /// GATv2, forward.
  Function<abi::GatV2Forward> gat_v2_forward{"cudnnGnnMhaGatV2Forward"};
  /// GATv2, backward.
  Function<abi::GatV2Backward> gat_v2_backward{"cudnnGnnMhaGatV2Backward"};
  /// Dot-product attention, forward. Optional.
  Function<abi::MhaSimpleForward> mha_simple_forward{"cudnnGnnMhaSimpleForward", "9.29"};
  /// Dot-product attention, backward. Optional.
  Function<abi::MhaSimpleBackward> mha_simple_backward{"cudnnGnnMhaSimpleBackward", "9.29"};
  /// Plain aggregation, forward.
  Function<abi::AggSimpleForward> agg_simple_forward{"cudnnGnnAggSimpleForward"};
  /// Plain aggregation, backward.
  Function<abi::AggSimpleBackward> agg_simple_backward{"cudnnGnnAggSimpleBackward"};
  /// Aggregation by edge type, forward. Optional.
  Function<abi::AggHgBasisPostForward> basis_forward{"cudnnGnnAggHgBasisPostForward", "9.29"};
  /// Aggregation by edge type, backward. Optional.
  Function<abi::AggHgBasisPostBackward> basis_backward{"cudnnGnnAggHgBasisPostBackward", "9.29"};
};

/// \brief An open `libcudnn_ext.so.9` with its functions found.
///
/// That one file holds the graph operations. It needs no other part of cuDNN and no handle, and it
/// loads without a GPU. A Library never changes after its construction, so threads may share it.
class Library {
 public:
  /// \brief Opens the file and resolves the functions.
  /// \param[in] path The file `libcudnn_ext.so.9`.
  /// \throws LoadError if it is missing, no library, older than 9.28, or another part of cuDNN.
  /// \python \py{backend_status}
  /// \lessons \lesson{08_inside_the_binding}
  explicit Library(const std::string& path);

  /// \brief Says which copy of cuDNN this is.
  /// \return The path that it was opened with.
  /// \python \py{backend_status}
  /// \lessons \lesson{08_inside_the_binding}
  const std::string& path() const noexcept { return path_; }

  /// \brief Tells whether this cuDNN has a function, before anyone calls it.
  /// \param[in] name Its exported name, such as `cudnnGnnMhaSimpleForward`.
  /// \return Whether the library exports it.
  /// \python \py{mha_simple}, with `backend="cudnn"`
  /// \lessons \lesson{08_inside_the_binding}
  bool has(const std::string& name) const noexcept { return object_.find(name.c_str()) != nullptr; }

  /// \brief Gives access to the raw calls. Prefer the wrappers in \ref cudnn_operations.
  /// \return The functions, valid as long as this object lives.
  /// \python \py{mha_gat}, \py{mha_gat_v2}, \py{mha_simple}, \py{agg_simple}
  /// \lessons \lesson{08_inside_the_binding}
  const Functions& functions() const noexcept { return functions_; }

 private:
  std::string path_;
  SharedObject object_;
  Functions functions_;
};

/// @}

}  // namespace gatlab::cudnn
