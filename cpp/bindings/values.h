// Python values into a row group. Only values that plainly suit their field are taken here; Python
// converts or refuses the others.
#pragma once

#include "bindings/common.h"
#include "format/group_builder.h"

namespace pagerecord {

// Returns false, having added nothing, unless it is None for a nullable field, a number within range, a str,
// bytes, or a contiguous array of the field's dtype and shape. It runs no Python code.
bool TryAddValue(GroupBuilder& builder, size_t field, PyObject* value);

// Adds what Python made of a value: as above, or for a scalar field its stored bytes.
void AddConverted(GroupBuilder& builder, size_t field, PyObject* value);

// Whether `array` is contiguous and, but for its first `skipped` axes, a value of the field.
bool ArraySuits(const Field& field, PyArrayObject* array, int skipped);

}  // namespace pagerecord
