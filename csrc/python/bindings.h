// What the files of the Python module share.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>

namespace gatlab::python {

namespace py = pybind11;

// An address as Python gives it, from `Tensor.data_ptr()`. It converts to any pointer type, so the
// bindings below need no casts. 0 is null.
struct Address {
  std::uintptr_t value = 0;

  template <typename T>
  operator T*() const {
    return reinterpret_cast<T*>(value);
  }
};

// A kernel may run, or compile, for minutes: other Python threads go on meanwhile.
using ReleaseGil = py::call_guard<py::gil_scoped_release>;

void bind_types(py::module_& module);
void bind_cpu(py::module_& module);
void bind_cudnn(py::module_& module);
void bind_emulated(py::module_& module);

}  // namespace gatlab::python

namespace pybind11::detail {

template <>
struct type_caster<gatlab::python::Address> {
  PYBIND11_TYPE_CASTER(gatlab::python::Address, const_name("int"));

  bool load(handle source, bool /*convert*/) {
    make_caster<std::uintptr_t> integer;
    if (!integer.load(source, /*convert=*/false)) return false;
    value.value = cast_op<std::uintptr_t>(integer);
    return true;
  }
};

}  // namespace pybind11::detail
