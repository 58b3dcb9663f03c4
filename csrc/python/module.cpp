#include "bindings.h"

PYBIND11_MODULE(_C, module) {
  module.doc() =
      "gatlab's native core. Buffers are plain addresses (0 for none) and nothing here can check "
      "them: call the operations in `gatlab` instead.";
  gatlab::python::bind_types(module);
  gatlab::python::bind_cpu(module);
  gatlab::python::bind_cudnn(module);
  gatlab::python::bind_emulated(module);
}
