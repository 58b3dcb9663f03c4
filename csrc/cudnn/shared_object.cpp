#include "gatlab/cudnn/shared_object.h"

#include "gatlab/cudnn/error.h"

#ifdef __linux__

#include <dlfcn.h>
#include <elf.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace gatlab::cudnn {
namespace {

template <typename Record>
bool read_at(std::ifstream& file, std::uint64_t offset, Record& record) {
  file.seekg(static_cast<std::streamoff>(offset));
  return static_cast<bool>(file.read(reinterpret_cast<char*>(&record), sizeof(Record)));
}

void require_whole_elf(const std::string& path) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  if (error) throw LoadError(path, "cannot be read: " + error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) throw LoadError(path, "cannot be read: check its permissions");

  Elf64_Ehdr header;
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    throw LoadError(path, "is not a 64-bit shared library");
  }
  const auto fits = [size](std::uint64_t offset, std::uint64_t length) {
    return offset <= size && length <= size - offset;
  };
  bool whole = fits(header.e_shoff, std::uint64_t{header.e_shnum} * header.e_shentsize);
  for (std::uint64_t i = 0; whole && i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    whole = read_at(file, header.e_phoff + i * header.e_phentsize, segment) &&
            fits(segment.p_offset, segment.p_filesz);
  }
  if (!whole) {
    throw LoadError(path, "is truncated: its header describes more than its " +
                              std::to_string(size) + " bytes");
  }
}

}  // namespace

SharedObject::SharedObject(const std::string& path) {
  require_whole_elf(path);
  // A name without a slash would make the loader search for another file than the one checked.
  handle_.reset(dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_) throw LoadError(path, std::string("cannot be loaded: ") + dlerror());
}

void* SharedObject::find(const char* name) const noexcept { return dlsym(handle_.get(), name); }

void SharedObject::Closer::operator()(void* handle) const noexcept { dlclose(handle); }

}  // namespace gatlab::cudnn

#else

namespace gatlab::cudnn {

SharedObject::SharedObject(const std::string& path) {
  throw LoadError(path, "cannot be loaded: gatlab supports cuDNN on Linux only");
}

void* SharedObject::find(const char*) const noexcept { return nullptr; }

void SharedObject::Closer::operator()(void*) const noexcept {}

}  // namespace gatlab::cudnn

#endif
