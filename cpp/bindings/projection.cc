// Gathered columns as Python objects: dicts of values, or a dict of arrays.
#include <array>

#include "base/float16.h"
#include "base/thread_pool.h"
#include "bindings/common.h"
#include "store/gather.h"

namespace pagerecord {
namespace {

// From this size on a value is read straight into its Python object, although that takes the GIL once more.
constexpr size_t kDirectValueSize = 2048;

// A field's position, its key in dicts, its dtype, and two functions or None: one that turns a stored number
// or text into a row's value, and one that turns (values, offsets, shapes, is_null) into a batch's.
using FieldRecipe = std::tuple<uint32_t, py::str, py::object, py::object, py::object>;

struct Output {
  Field field;
  py::object key;
  py::object dtype;
  py::object finish_value;
  py::object finish_column;
};

PyObject* MakeNumber(Type type, const uint8_t* at) {
  switch (type) {
    case Type::kBool:
      return PyBool_FromLong(*at);
    case Type::kUInt64:
      return PyLong_FromUnsignedLongLong(Load<uint64_t>(at));
    case Type::kFloat16:
      return PyFloat_FromDouble(WidenFloat16(Load<uint16_t>(at)));
    case Type::kFloat32:
      return PyFloat_FromDouble(Load<float>(at));
    case Type::kFloat64:
      return PyFloat_FromDouble(Load<double>(at));
    default:
      return PyLong_FromLongLong(IntegerOfKey(KeyAt(type, at)));
  }
}

// An uninitialized bytes object or array for a row's block value, and its memory.
std::pair<py::object, uint8_t*> MakeBlock(const Output& output, const Column& column, size_t row) {
  if (!output.field.is_array()) {
    py::object bytes = Own(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(column.SizeOf(row))));
    auto* memory = reinterpret_cast<uint8_t*>(PyBytes_AS_STRING(bytes.ptr()));
    return {std::move(bytes), memory};
  }
  const size_t rank = output.field.shape().size();
  py::object array = Own(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(output.dtype.inc_ref().ptr()), static_cast<int>(rank),
      column.shapes.as<npy_intp>() + row * rank, nullptr, nullptr, 0, nullptr));
  auto* memory = static_cast<uint8_t*>(PyArray_DATA(AsArray(array)));
  return {std::move(array), memory};
}

bool IsNull(const Output& output, const Column& column, size_t row) {
  return output.field.nullable() && column.is_null.data()[row] != 0;
}

py::object MakeValue(const Output& output, const Column& column, size_t row) {
  if (IsNull(output, column, row)) return py::none();
  const Field& field = output.field;
  py::object value;
  if (field.layout() == Layout::kFixed) {
    value = Own(MakeNumber(field.type(), column.values.data() + row * field.width()));
  } else if (const uint8_t* at = column.values.data() + column.offsets.as<int64_t>()[row];
             field.layout() == Layout::kText) {
    value = Own(PyUnicode_DecodeUTF8(reinterpret_cast<const char*>(at),
                                     static_cast<Py_ssize_t>(column.SizeOf(row)), nullptr));
  } else {
    auto [block, memory] = MakeBlock(output, column, row);
    std::memcpy(memory, at, column.SizeOf(row));
    return std::move(block);
  }
  return output.finish_value.is_none() ? value
                                       : Own(PyObject_CallOneArg(output.finish_value.ptr(), value.ptr()));
}

py::object MakeObjectArray(const Output& output, const Column& column, npy_intp rows) {
  py::object array = Own(PyArray_SimpleNew(1, &rows, NPY_OBJECT));
  auto** items = static_cast<PyObject**>(PyArray_DATA(AsArray(array)));
  for (npy_intp row = 0; row < rows; ++row) {
    Py_XSETREF(items[row], MakeValue(output, column, static_cast<size_t>(row)).release().ptr());
  }
  return array;
}

py::object MakeColumn(const Output& output, Column& column, npy_intp rows) {
  const Field& field = output.field;
  py::object values;
  py::object offsets = py::none();
  py::object shapes = py::none();
  py::object is_null = py::none();
  if (field.layout() == Layout::kText) {
    values = MakeObjectArray(output, column, rows);
  } else if (field.fixed_size() != 0) {
    std::array<npy_intp, kMaxDimensions + 1> shape{rows};
    std::ranges::copy(field.shape(), shape.begin() + 1);
    values =
        ArrayOver(std::move(column.values), output.dtype, std::span(shape).first(field.shape().size() + 1));
  } else {
    const std::span starts(column.offsets.as<int64_t>(), static_cast<size_t>(rows) + 1);
    for (int64_t& start : starts) start >>= std::countr_zero(field.width());
    values = ArrayOver(std::move(column.values), output.dtype, std::array<npy_intp, 1>{starts.back()});
    offsets = ArrayOver(std::move(column.offsets), DtypeOf(NPY_INT64), std::array{rows + 1});
    if (field.is_array()) {
      shapes = ArrayOver(std::move(column.shapes), DtypeOf(NPY_INT64),
                         std::array{rows, static_cast<npy_intp>(field.shape().size())});
    }
  }
  if (field.nullable()) is_null = ArrayOver(std::move(column.is_null), DtypeOf(NPY_BOOL), std::array{rows});
  return output.finish_column.is_none() ? values : output.finish_column(values, offsets, shapes, is_null);
}

// Some fields of a table, ready to be read.
class Projection {
 public:
  Projection(std::shared_ptr<TableHandle> handle, const std::vector<FieldRecipe>& recipes)
      : handle_(std::move(handle)) {
    for (const auto& [field, key, dtype, finish_value, finish_column] : recipes) {
      if (PyArray_DescrCheck(dtype.ptr()) == 0) throw py::type_error("expected a dtype");
      fields_.push_back(field);
      outputs_.push_back({handle_->table()->schema().at(field), key, dtype, finish_value, finish_column});
      blank_[key] = py::none();
    }
  }

  py::object Row(int64_t position) { return ReadRows({.count = 1, .start = position}, 0)[0]; }

  // Only as many of the first rows as fit in `bytes`, but at least one.
  py::list SomeRows(const py::object& positions, uint64_t bytes) {
    return ReadRows(RowsOf(positions), bytes);
  }

  py::object Batch(const py::object& positions) {
    const Rows rows = RowsOf(positions);
    return ReadBatches(rows, 1, rows.count)[0];
  }

  // The rows in batches of `size`, which are gathered side by side. The last may be shorter.
  py::list Batches(const py::object& positions, uint64_t size) {
    const Rows rows = RowsOf(positions);
    if (size == 0) throw py::value_error("a batch has at least one row");
    return ReadBatches(rows, rows.count / size + (rows.count % size != 0 ? 1 : 0), size);
  }

 private:
  py::list ReadBatches(const Rows& rows, size_t count, uint64_t size) {
    const auto table = handle_->table();
    const auto rows_of = [&](size_t batch) {
      return rows.count == 0 ? rows : rows.Slice(batch * size, std::min(size, rows.count - batch * size));
    };
    std::vector<std::unique_ptr<Gather>> gathers(count);
    for (auto& gather : gathers) gather = TakeGather();
    {
      const WithoutGil unlocked;
      ParallelFor(count, [&](size_t batch) {
        gathers[batch]->Plan(*table, rows_of(batch), fields_);
        gathers[batch]->Copy(rows_of(batch).count);
      });
    }
    py::list batches;
    for (size_t number = 0; number < count; ++number) {
      const uint64_t length = rows_of(number).count;
      const py::dict batch;
      for (size_t i = 0; i < outputs_.size(); ++i) {
        batch[outputs_[i].key] =
            MakeColumn(outputs_[i], gathers[number]->columns()[i], static_cast<npy_intp>(length));
      }
      batches.append(batch);
      KeepGather(std::move(gathers[number]), length);
    }
    return batches;
  }

  py::list ReadRows(const Rows& rows, uint64_t bytes) {
    const auto table = handle_->table();
    std::unique_ptr<Gather> gather = TakeGather();
    size_t count = 0;
    bool direct = false;
    {
      const WithoutGil unlocked;
      gather->Plan(*table, rows, fields_);
      count = gather->RowsWithin(bytes);
      for (size_t i = 0; i < outputs_.size(); ++i) direct = direct || IsLarge(i, gather->columns()[i], count);
      if (!direct) gather->Copy(count);
    }
    py::list result(count);
    for (size_t row = 0; row < count; ++row) {
      // A copy has its keys in place, and the right size.
      PyList_SET_ITEM(result.ptr(), static_cast<Py_ssize_t>(row),
                      Own(PyDict_Copy(blank_.ptr())).release().ptr());
    }
    if (direct) {
      for (size_t i = 0; i < outputs_.size(); ++i) {
        if (IsLarge(i, gather->columns()[i], count)) PlaceBlocks(outputs_[i], gather->columns()[i], result);
      }
      const WithoutGil unlocked;
      gather->Copy(count);
    }
    for (size_t row = 0; row < count; ++row) {
      for (size_t i = 0; i < outputs_.size(); ++i) {
        const Column& column = gather->columns()[i];
        if (column.targets.empty()) SetValue(result, row, outputs_[i], MakeValue(outputs_[i], column, row));
      }
    }
    KeepGather(std::move(gather), rows.count);
    return result;
  }

  bool IsLarge(size_t output, const Column& column, size_t count) const {
    return outputs_[output].field.layout() == Layout::kBlock &&
           static_cast<size_t>(column.offsets.as<int64_t>()[count]) > count * kDirectValueSize;
  }

  static void PlaceBlocks(const Output& output, Column& column, const py::list& rows) {
    column.targets.assign(rows.size(), nullptr);
    for (size_t row = 0; row < rows.size(); ++row) {
      if (IsNull(output, column, row)) continue;
      const auto [block, memory] = MakeBlock(output, column, row);
      SetValue(rows, row, output, block);
      column.targets[row] = memory;
    }
  }

  static void SetValue(const py::list& rows, size_t row, const Output& output, const py::object& value) {
    PyObject* dict = PyList_GET_ITEM(rows.ptr(), static_cast<Py_ssize_t>(row));
    if (PyDict_SetItem(dict, output.key.ptr(), value.ptr()) != 0) throw py::error_already_set();
  }

  // The GIL guards the spares. A read on another thread, or from a finalizer within this one, takes its own.
  std::unique_ptr<Gather> TakeGather() {
    if (spares_.empty()) return std::make_unique<Gather>();
    std::unique_ptr<Gather> gather = std::move(spares_.back());
    spares_.pop_back();
    return gather;
  }

  void KeepGather(std::unique_ptr<Gather> gather, size_t rows) {
    constexpr size_t kMostKept = 8 << 20;
    size_t held = (rows + 16) * outputs_.size() * 64;
    for (const Column& column : gather->columns()) held += column.values.capacity();
    if (held * (spares_.size() + 1) <= kMostKept) spares_.push_back(std::move(gather));
  }

  std::shared_ptr<TableHandle> handle_;
  std::vector<uint32_t> fields_;
  std::vector<Output> outputs_;
  py::dict blank_;
  std::vector<std::unique_ptr<Gather>> spares_;
};

}  // namespace

void BindProjection(py::module_& module) {
  py::class_<Projection>(module, "Projection")
      .def(py::init<std::shared_ptr<TableHandle>, const std::vector<FieldRecipe>&>())
      .def("row", &Projection::Row)
      .def("rows", &Projection::SomeRows)
      .def("batch", &Projection::Batch)
      .def("batches", &Projection::Batches);
}

}  // namespace pagerecord
