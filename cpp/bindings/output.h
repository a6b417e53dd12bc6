// One gathered field as Python objects: a row's value, or a batch's array.
#pragma once

#include <vector>

#include "bindings/common.h"

namespace pagerecord {

// A field's position, its key in dicts, its dtype, and two functions or None: one that turns a stored number
// or text into a row's value, and one that turns (values, offsets, shapes, is_null) into a batch's.
using FieldRecipe = std::tuple<uint32_t, py::str, py::object, py::object, py::object>;

class Output {
 public:
  Output(const Field& field, const FieldRecipe& recipe);

  const Field& field() const { return field_; }
  bool IsNull(const Column& column, size_t row) const {
    return field_.nullable() && column.is_null.data()[row] != 0;
  }

  py::object Value(const Column& column, size_t row) {
    if (make_number_ != nullptr) return Own(make_number_(column.values.data(), row));
    return OtherValue(column, row);
  }

  // An uninitialized bytes object or array for a row's block value, and its memory.
  std::pair<py::object, uint8_t*> EmptyBlock(const Column& column, size_t row) const;

  // It takes the column's buffers.
  py::object Array(Column& column, npy_intp rows);

 private:
  py::object OtherValue(const Column& column, size_t row);
  py::object Text(Bytes text);
  py::object ObjectArray(const Column& column, npy_intp rows);

  PyObject* (*make_number_)(const uint8_t* values, size_t row) = nullptr;  // if that is all there is to do
  Field field_;
  py::object dtype_;
  py::object finish_value_;
  py::object finish_column_;
  // Recent short ASCII strings, by a hash. Where values repeat, finding one is cheaper than making it.
  std::vector<py::object> strings_;
  uint32_t texts_ = 0;
  uint32_t hits_ = 0;
  bool repeats_ = false;
};

}  // namespace pagerecord
