// The bases of Reader and DataIterator, which give a row without running Python code.
#include <array>

#include "bindings/plain_type.h"
#include "bindings/projection.h"

namespace pagerecord {
namespace {

struct RowAccess {
  std::shared_ptr<Projection> projection;
  py::object positions;  // keeps `rows` valid
  Rows rows;
};
using RowAccessObject = PlainObject<RowAccess>;

// Any other key, and one out of range, is left to the subclass.
PyObject* GetItem(PyObject* self, PyObject* key) {
  const RowAccess& access = RowAccessObject::Of(self);
  if (access.projection && (PyLong_CheckExact(key) || PyArray_IsScalar(key, Long))) {
    int overflow = 0;
    int64_t position = PyLong_AsLongLongAndOverflow(key, &overflow);
    if (position < 0) position += static_cast<int64_t>(access.rows.count);
    if (overflow == 0 && static_cast<uint64_t>(position) < access.rows.count) {
      const auto row = static_cast<int64_t>(access.rows[static_cast<uint64_t>(position)]);
      return RunSlot([&] { return std::shared_ptr(access.projection)->Row(row); });
    }
  }
  return PyObject_CallMethod(self, "_item", "(O)", key);
}

// For `reversed` and whatever else asks for a sequence.
PyObject* GetItemAt(PyObject* self, Py_ssize_t position) {
  const auto key = py::reinterpret_steal<py::object>(PyLong_FromSsize_t(position));
  return key ? GetItem(self, key.ptr()) : nullptr;
}

PyObject* Serve(PyObject* self, PyObject* arguments) {
  PyObject* projection = nullptr;
  PyObject* positions = nullptr;
  if (PyArg_UnpackTuple(arguments, "_serve", 2, 2, &projection, &positions) == 0) return nullptr;
  return RunSlot([&] {
    const Rows rows = RowsOf(positions);
    RowAccessObject::Of(self) = {py::handle(projection).cast<std::shared_ptr<Projection>>(),
                                 py::reinterpret_borrow<py::object>(positions), rows};
    return py::none();
  });
}

struct Chunks {
  py::object chunk;  // an iterator
  py::object gap;    // an item to pass over
};
using ChunksObject = PlainObject<Chunks>;

PyObject* Next(PyObject* self) {
  for (;;) {
    const Chunks& state = ChunksObject::Of(self);
    // A reference of its own, since making an item may run code that replaces the chunk.
    while (const py::object chunk = state.chunk) {
      PyObject* item = Py_TYPE(chunk.ptr())->tp_iternext(chunk.ptr());
      if (item == nullptr) break;
      if (item != state.gap.ptr()) return item;
      Py_DECREF(item);
    }
    if (PyErr_Occurred() != nullptr) return nullptr;
    static PyObject* const kAdvance = PyUnicode_InternFromString("_advance");
    const auto more = py::reinterpret_steal<py::object>(PyObject_CallMethodNoArgs(self, kAdvance));
    if (more.ptr() != Py_True) return nullptr;
  }
}

template <py::object Chunks::* kMember>
PyGetSetDef Attribute(const char* name) {
  const auto get = [](PyObject* self, void*) {
    const py::object& value = ChunksObject::Of(self).*kMember;
    return (value ? value : py::none()).inc_ref().ptr();
  };
  const auto set = [](PyObject* self, PyObject* value, void*) {
    if (value == Py_None) value = nullptr;
    if (kMember == &Chunks::chunk && value != nullptr && PyIter_Check(value) == 0) {
      PyErr_SetString(PyExc_TypeError, "a chunk is an iterator");
      return -1;
    }
    ChunksObject::Of(self).*kMember = py::reinterpret_borrow<py::object>(value);
    return 0;
  };
  return {name, get, set, nullptr, nullptr};
}

int Traverse(PyObject* self, visitproc visit, void* arg) {
  for (PyObject* held : {ChunksObject::Of(self).chunk.ptr(), reinterpret_cast<PyObject*>(Py_TYPE(self))})
    Py_VISIT(held);
  return 0;
}

}  // namespace

void BindBases(py::module_& module) {
  static std::array<PyMethodDef, 2> methods{{{"_serve", Serve, METH_VARARGS, nullptr}, {}}};
  module.attr("RowAccess") = RowAccessObject::MakeType(
      "pagerecord._core.RowAccess", Py_TPFLAGS_BASETYPE,
      {RowAccessObject::Slot(Py_mp_subscript, GetItem), RowAccessObject::Slot(Py_sq_item, GetItemAt),
       RowAccessObject::Slot(Py_tp_methods, methods.data())});
  static std::array<PyGetSetDef, 3> attributes{
      Attribute<&Chunks::chunk>("_chunk"), Attribute<&Chunks::gap>("_gap"), {}};
  module.attr("ChunkIterator") = ChunksObject::MakeType(
      "pagerecord._core.ChunkIterator", Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
      {ChunksObject::Slot(Py_tp_iter, PyObject_SelfIter), ChunksObject::Slot(Py_tp_iternext, Next),
       ChunksObject::Slot(Py_tp_traverse, Traverse), ChunksObject::Slot(Py_tp_getset, attributes.data())});
}

}  // namespace pagerecord
