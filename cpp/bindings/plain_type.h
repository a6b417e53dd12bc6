// Types made with Python's own API, for the calls that come once a row: pybind11's dispatch would cost as
// much as the work.
#pragma once

#include <new>
#include <vector>

#include "bindings/common.h"

namespace pagerecord {

// Sets Python's error from the exception that is being handled.
void SetErrorFromException();

// Runs the body of a slot. It returns a new object, or a null one for the end of an iterator.
template <typename Body>
PyObject* RunSlot(const Body& body) {
  try {
    return body().release().ptr();
  } catch (const std::exception&) {
    SetErrorFromException();
    return nullptr;
  }
}

// A Python object that holds a State.
template <typename State>
struct PlainObject {
  PyObject head;
  State state;

  static State& Of(PyObject* object) { return reinterpret_cast<PlainObject*>(object)->state; }

  static PyObject* New(PyTypeObject* type, PyObject* /*arguments*/, PyObject* /*keywords*/) {
    PyObject* object = type->tp_alloc(type, 0);
    if (object != nullptr) new (&Of(object)) State();
    return object;
  }

  static void Delete(PyObject* object) {
    PyTypeObject* type = Py_TYPE(object);
    if (PyType_IS_GC(type)) PyObject_GC_UnTrack(object);
    Of(object).~State();
    type->tp_free(object);
    Py_DECREF(type);
  }

  // `name` must last as long as the type.
  static py::object MakeType(const char* name, unsigned long flags, std::vector<PyType_Slot> slots) {
    slots.insert(slots.end(), {Slot(Py_tp_new, New), Slot(Py_tp_dealloc, Delete), {}});
    PyType_Spec spec{name, sizeof(PlainObject), 0, static_cast<unsigned>(Py_TPFLAGS_DEFAULT | flags),
                     slots.data()};
    return Own(PyType_FromSpec(&spec));
  }

  template <typename Target>
  static PyType_Slot Slot(int number, Target* target) {
    return {number, reinterpret_cast<void*>(target)};
  }
};

}  // namespace pagerecord
