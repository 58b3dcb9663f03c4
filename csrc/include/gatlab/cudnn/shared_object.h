/// \file
/// \brief Ownership of a shared library that is opened at run time.
#pragma once

#include <memory>
#include <string>

namespace gatlab::cudnn {

/// \ingroup cudnn_library
/// \brief A move-only owner of a `dlopen` handle.
///
/// The library's symbols stay private to this handle, so it can live in one process with the
/// different cuDNN that PyTorch has loaded.
class SharedObject {
 public:
  /// \brief Checks that a file is a whole shared library, and opens it.
  ///
  /// The check comes first because the loader maps a file into memory without comparing its length
  /// with what its header promises. Touching the missing part of a truncated download then raises
  /// `SIGBUS`, which no `catch` can stop.
  ///
  /// \param[in] path The file. No search path is consulted.
  /// \throws LoadError if the file is missing, truncated or no library for this system.
  explicit SharedObject(const std::string& path);

  /// \brief Looks a function up by name.
  /// \param[in] name Its C name.
  /// \return Its address, or null if the library does not export it.
  void* find(const char* name) const noexcept;

 private:
  struct Closer {
    void operator()(void* handle) const noexcept;
  };
  std::unique_ptr<void, Closer> handle_;
};

}  // namespace gatlab::cudnn
