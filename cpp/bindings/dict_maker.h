#pragma once

#include <vector>

#include "bindings/common.h"

namespace pagerecord {

// Makes dicts that all have the same keys. Each is a copy of a blank one, so it has its keys in place and
// the right size. Where the interpreter keeps values as expected, they are put straight into their slots,
// which saves a quarter of a row's time; elsewhere, and for values that can hold others, by look-ups.
class DictMaker {
 public:
  // `atomic` promises that no value refers to other objects, so that a dict needs no cycle collection.
  DictMaker(std::vector<py::object> keys, bool atomic);

  py::object Blank() const { return Own(PyDict_Copy(blank_.ptr())); }

  // For a dict from Blank that no other code has seen, and once for each key.
  void Set(const py::object& dict, size_t key, py::object value) const {
    if (slots_.empty()) return SetByLookUp(dict, key, value);
    Py_SETREF(Words(dict)[slots_[key]], value.release().ptr());
  }

  // For any value.
  void SetByLookUp(const py::object& dict, size_t key, const py::object& value) const {
    if (PyDict_SetItem(dict.ptr(), keys_[key].ptr(), value.ptr()) != 0) throw py::error_already_set();
  }

 private:
  static PyObject** Words(const py::object& dict) {
    return reinterpret_cast<PyObject**>(reinterpret_cast<PyDictObject*>(dict.ptr())->ma_keys);
  }
  void FindSlots();

  std::vector<py::object> keys_;
  py::dict blank_;
  std::vector<size_t> slots_;  // for each key, the word of the dict's table that holds its value
};

}  // namespace pagerecord
