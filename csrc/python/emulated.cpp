// The emulator's inner loop as a Python function.
#include "bindings.h"
#include "gatlab/emulated/rounding.h"

namespace gatlab::python {

void bind_emulated(py::module_& module) {
  using namespace pybind11::literals;
  module.def(
      "add_one_at_a_time",
      [](DataType dtype, Address terms, Address targets, Address arrivals, std::int64_t num_terms,
         std::int64_t width, Address totals) {
        emulated::add_one_at_a_time(dtype, terms, targets, arrivals, num_terms, width, totals);
      },
      py::kw_only(), "dtype"_a, "terms"_a, "targets"_a, "arrivals"_a, "num_terms"_a, "width"_a,
      "totals"_a, ReleaseGil(), R"(Runs gatlab::emulated::add_one_at_a_time.

Args:
    dtype: The type whose rounding is applied.
    terms: fp32 rows.
    targets: int64: each term's row in ``totals``.
    arrivals: int64: the order in which the terms are added.
    num_terms: The number of terms.
    width: The length of a row.
    totals: fp32 rows that are added to.)");
}

}  // namespace gatlab::python
