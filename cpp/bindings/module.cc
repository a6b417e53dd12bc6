#define PAGERECORD_IMPORTS_NUMPY
#include <array>

#include "base/crc32c.h"
#include "base/permutation.h"
#include "base/thread_pool.h"
#include "bindings/common.h"

namespace pagerecord {
namespace {

void TranslateError(
    std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param): pybind11's type
  constexpr std::array kKinds{"schema", "query", "corruption", "stale", "locked", "storage", "row", "usage"};
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const py::object made = py::module_::import("pagerecord.errors")
                                .attr("_from_core")(kKinds.at(static_cast<size_t>(error.kind())),
                                                    MessageText(error.what()), error.code());
    py::set_error(py::type::handle_of(made), made);
  }
}

py::object Permute(uint64_t size, uint64_t key, const py::object& positions) {
  const Rows rows = RowsOf(positions);
  Buffer result(rows.count * sizeof(uint64_t));
  const std::span values(result.as<uint64_t>(), rows.count);
  for (uint64_t i = 0; i < rows.count; ++i) {
    values[i] = rows[i];
    if (values[i] >= size) throw py::index_error("a position is out of range");
  }
  Permutation(size, key).Apply(values);
  return ArrayOver(std::move(result), DtypeOf(NPY_INT64), std::array{static_cast<npy_intp>(rows.count)});
}

}  // namespace
}  // namespace pagerecord

PYBIND11_MODULE(_core, module) {
  using namespace pagerecord;
  if (_import_array() < 0) throw py::error_already_set();
  py::register_local_exception_translator(TranslateError);
  module.attr("MAX_VALUE_SIZE") = kMaxValueSize;
  module.attr("CRC32C") = Crc32cImplementation();
  module.def("set_threads", &SetThreadCount);
  module.def("threads", &ThreadCount);
  module.def("mix", &Mix);
  module.def("permute", &Permute);
  BindTable(module);
  BindProjection(module);
  BindQueries(module);
  BindWriter(module);
}
