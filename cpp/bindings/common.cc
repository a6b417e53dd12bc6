#include "bindings/common.h"

#include <chrono>
#include <optional>
#include <thread>

namespace pagerecord {

void WithoutGil::TakeGil(PyThreadState* state) {
  // Before 3.14, Python ends such a thread by unwinding its stack, which would abort the process at the
  // first destructor. This stops the unwinding here, and the thread waits for the process to exit.
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

py::str MessageText(std::string_view text) {
  return Own(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

py::list MessageList(const std::vector<std::string>& lines) {
  py::list list;
  for (const std::string& line : lines) list.append(MessageText(line));
  return list;
}

Rows RowsOf(py::handle positions) {
  if (PyRange_Check(positions.ptr())) {
    const uint64_t count = py::len(positions);
    return {count, count > 0 ? positions.attr("start").cast<int64_t>() : 0,
            count > 1 ? positions.attr("step").cast<int64_t>() : 1};
  }
  PyArrayObject* array = AsArray(positions);
  if (PyArray_Check(positions.ptr()) == 0 || PyArray_NDIM(array) != 1 || !PyArray_ISCARRAY_RO(array) ||
      PyArray_EquivTypenums(PyArray_TYPE(array), NPY_INT64) == 0) {
    throw py::type_error("positions must be a range or a contiguous int64 vector");
  }
  return {.count = static_cast<uint64_t>(PyArray_DIM(array, 0)),
          .list = static_cast<int64_t*>(PyArray_DATA(array))};
}

py::object ArrayOver(Buffer buffer, py::handle dtype, std::span<const npy_intp> shape) {
  buffer.Resize(buffer.size());
  auto owned = std::make_unique<Buffer>(std::move(buffer));
  py::object owner = Own(PyCapsule_New(owned.get(), nullptr, [](PyObject* capsule) {
    delete static_cast<Buffer*>(PyCapsule_GetPointer(capsule, nullptr));
  }));
  uint8_t* data = owned.release()->data();
  py::object array = Own(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr()), static_cast<int>(shape.size()),
      shape.data(), nullptr, data, NPY_ARRAY_CARRAY, nullptr));
  if (PyArray_SetBaseObject(AsArray(array), owner.release().ptr()) != 0) throw py::error_already_set();
  return array;
}

py::object DtypeOf(int type_number) {
  return Own(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type_number)));
}

Interrupt SignalInterrupt() {
  using Clock = std::chrono::steady_clock;
  return [last = Clock::now(), state = PyGILState_GetThisThreadState()]() mutable {
    if (Clock::now() - last < std::chrono::milliseconds(100)) return;
    WithoutGil::TakeGil(state);
    std::optional<py::error_already_set> raised;
    if (PyErr_CheckSignals() != 0) raised.emplace();
    PyEval_SaveThread();
    if (raised) throw py::error_already_set(*raised);
    last = Clock::now();
  };
}

py::list DescribeFields(const Schema& schema) {
  py::list fields;
  for (const Field& field : schema) {
    fields.append(py::make_tuple(MessageText(field.name()), TypeName(field.type()), field.shape(),
                                 field.nullable(), MessageText(field.attributes())));
  }
  return fields;
}

}  // namespace pagerecord
