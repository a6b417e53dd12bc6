#include "bindings/values.h"

#include <array>
#include <cmath>
#include <utility>

namespace pagerecord {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t> || sizeof(npy_intp) == sizeof(int64_t));

// By Type. Dates and timestamps arrive as counts.
constexpr std::array<int, kTypeCount> kNumpyTypes{
    NPY_BOOL,   NPY_INT8,   NPY_INT16,  NPY_INT32,   NPY_INT64,   NPY_UINT8,
    NPY_UINT16, NPY_UINT32, NPY_UINT64, NPY_FLOAT16, NPY_FLOAT32, NPY_FLOAT64,
    NPY_INT64,  NPY_INT64,  NPY_NOTYPE, NPY_NOTYPE,  NPY_NOTYPE};

bool ReadInteger(PyObject* value, int64_t& number) {
  py::object converted;
  if (!PyLong_CheckExact(value)) {
    if (!PyArray_IsScalar(value, Integer) || PyArray_IsScalar(value, Timedelta) ||
        PyArray_CheckAnyScalarExact(value) == 0)
      return false;
    converted = Own(PyNumber_Index(value));
    value = converted.ptr();
  }
  int overflow = 0;
  number = PyLong_AsLongLongAndOverflow(value, &overflow);
  return overflow == 0;
}

template <typename T>
bool TryAddInteger(GroupBuilder& builder, size_t field, PyObject* value) {
  int64_t number = 0;
  if (!ReadInteger(value, number) || !std::in_range<T>(number)) return false;
  builder.AddFixed(field, static_cast<T>(number));
  return true;
}

template <typename T>
bool TryAddFloat(GroupBuilder& builder, size_t field, PyObject* value) {
  constexpr int64_t kExact = int64_t{1} << std::numeric_limits<T>::digits;
  if (PyFloat_Check(value)) {
    const double number = PyFloat_AS_DOUBLE(value);
    if (std::isfinite(number) && std::abs(number) > std::numeric_limits<T>::max()) return false;
    builder.AddFixed(field, static_cast<T>(number));
  } else if (PyArray_IsScalar(value, Float)) {
    builder.AddFixed(field, static_cast<T>(PyArrayScalar_VAL(value, Float)));
  } else if (int64_t number = 0; ReadInteger(value, number) && number >= -kExact && number <= kExact) {
    builder.AddFixed(field, static_cast<T>(number));
  } else {
    return false;
  }
  return true;
}

bool TryAddBytes(GroupBuilder& builder, size_t field, const char* data, Py_ssize_t size) {
  if (std::cmp_greater(size, kMaxValueSize)) return false;
  builder.Add(field, AsBytes({data, static_cast<size_t>(size)}));
  return true;
}

// As a Ragged column gives its rows.
bool TryAddByteVector(GroupBuilder& builder, size_t field, PyArrayObject* array) {
  return PyArray_TYPE(array) == NPY_UINT8 && PyArray_NDIM(array) == 1 && PyArray_IS_C_CONTIGUOUS(array) &&
         TryAddBytes(builder, field, PyArray_BYTES(array), PyArray_DIM(array, 0));
}

bool TryAddString(GroupBuilder& builder, size_t field, PyObject* value) {
  if (!PyUnicode_Check(value)) return false;
  if (PyUnicode_IS_COMPACT_ASCII(value)) {
    return TryAddBytes(builder, field, static_cast<const char*>(PyUnicode_DATA(value)),
                       PyUnicode_GET_LENGTH(value));
  }
  // A copy, since asking for a view would leave the UTF-8 attached to the caller's string.
  const auto encoded = py::reinterpret_steal<py::object>(PyUnicode_AsUTF8String(value));
  if (encoded)
    return TryAddBytes(builder, field, PyBytes_AS_STRING(encoded.ptr()), PyBytes_GET_SIZE(encoded.ptr()));
  PyErr_Clear();
  return false;
}

bool TryAddArray(GroupBuilder& builder, size_t field, PyObject* value) {
  PyArrayObject* array = AsArray(value);
  if (!PyArray_CheckExact(value) || !ArraySuits(builder.schema()[field], array, 0)) return false;
  builder.Add(
      field, {static_cast<const uint8_t*>(PyArray_DATA(array)), static_cast<size_t>(PyArray_NBYTES(array))},
      {reinterpret_cast<const int64_t*>(PyArray_DIMS(array)), static_cast<size_t>(PyArray_NDIM(array))});
  return true;
}

}  // namespace

bool ArraySuits(const Field& field, PyArrayObject* array, int skipped) {
  const int wanted = kNumpyTypes[static_cast<size_t>(field.type())];
  if (wanted == NPY_NOTYPE || !PyArray_IS_C_CONTIGUOUS(array) || !PyArray_ISNOTSWAPPED(array) ||
      std::cmp_not_equal(PyArray_NDIM(array) - skipped, field.shape().size()) ||
      (PyArray_TYPE(array) != wanted && PyArray_EquivTypenums(PyArray_TYPE(array), wanted) == 0)) {
    return false;
  }
  uint64_t size = field.width();
  const npy_intp* actual = PyArray_DIMS(array) + skipped;
  for (const int64_t declared : field.shape()) {
    const auto dimension = static_cast<uint64_t>(std::max<npy_intp>(*actual, 1));
    if ((declared != -1 && declared != *actual) || dimension > kMaxValueSize / size) return false;
    size *= dimension;
    ++actual;
  }
  return true;
}

bool TryAddValue(GroupBuilder& builder, size_t field, PyObject* value) {
  const Field& type = builder.schema()[field];
  if (value == Py_None) {
    if (type.nullable()) builder.AddNull(field);
    return type.nullable();
  }
  if (type.is_array()) return TryAddArray(builder, field, value);
  switch (type.type()) {
    case Type::kBool:
      if (PyBool_Check(value)) builder.AddFixed<uint8_t>(field, value == Py_True ? 1 : 0);
      return PyBool_Check(value);
    case Type::kInt8:
      return TryAddInteger<int8_t>(builder, field, value);
    case Type::kInt16:
      return TryAddInteger<int16_t>(builder, field, value);
    case Type::kInt32:
      return TryAddInteger<int32_t>(builder, field, value);
    case Type::kInt64:
      return TryAddInteger<int64_t>(builder, field, value);
    case Type::kUInt8:
      return TryAddInteger<uint8_t>(builder, field, value);
    case Type::kUInt16:
      return TryAddInteger<uint16_t>(builder, field, value);
    case Type::kUInt32:
      return TryAddInteger<uint32_t>(builder, field, value);
    case Type::kUInt64:
      return TryAddInteger<uint64_t>(builder, field, value);
    case Type::kFloat32:
      return TryAddFloat<float>(builder, field, value);
    case Type::kFloat64:
      return TryAddFloat<double>(builder, field, value);
    case Type::kString:
      return TryAddString(builder, field, value);
    case Type::kBytes:
      if (PyArray_CheckExact(value)) return TryAddByteVector(builder, field, AsArray(value));
      return PyBytes_Check(value) &&
             TryAddBytes(builder, field, PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value));
    default:
      return false;
  }
}

void AddConverted(GroupBuilder& builder, size_t field, PyObject* value) {
  const Field& type = builder.schema()[field];
  const bool is_stored =
      PyBytes_Check(value) && !type.is_array() &&
      (type.fixed_size() == 0 || std::cmp_equal(PyBytes_GET_SIZE(value), type.fixed_size()));
  if (is_stored ? !TryAddBytes(builder, field, PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value))
                : !TryAddValue(builder, field, value)) {
    throw py::type_error("a converted value does not suit field " + type.name());
  }
}

}  // namespace pagerecord
