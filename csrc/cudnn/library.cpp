#include "gatlab/cudnn/library.h"

namespace gatlab::cudnn {

Library::Library(const std::string& path) : path_(path), object_(path) {
  // The dispatcher exports the same names, but aborts the process if a sibling file is missing.
  if (object_.find("cudnnCreate") != nullptr) {
    throw LoadError(path,
                    "is another part of cuDNN: the graph operations are in libcudnn_ext.so.9");
  }
  // BEGIN QUOTE cudnn-look-up
  const auto look_up = [&](auto& function) {
    function.address = reinterpret_cast<decltype(function.address)>(object_.find(function.name));
  };
  const auto resolve = [&](auto& function) {
    look_up(function);
    if (function.address == nullptr) {
      throw LoadError(path, std::string("is too old or not cuDNN: it lacks ") + function.name +
                                ", and gatlab needs cuDNN " + function.since + " or newer");
    }
  };
  resolve(functions_.gat_forward);
  resolve(functions_.gat_backward);
  // END QUOTE
  resolve(functions_.gat_v2_forward);
  resolve(functions_.gat_v2_backward);
  resolve(functions_.agg_simple_forward);
  resolve(functions_.agg_simple_backward);
  look_up(functions_.mha_simple_forward);
  look_up(functions_.mha_simple_backward);
  look_up(functions_.basis_forward);
  look_up(functions_.basis_backward);
}

}  // namespace gatlab::cudnn
