#include "bindings/dict_maker.h"

namespace pagerecord {

DictMaker::DictMaker(std::vector<py::object> keys, [[maybe_unused]] bool atomic) : keys_(std::move(keys)) {
  for (const py::object& key : keys_) blank_[key] = py::none();
  // Later versions, and those without the GIL, have not been looked at.
#if PY_VERSION_HEX < 0x030E0000 && !defined(Py_GIL_DISABLED) && !defined(PYPY_VERSION)
  if (atomic && !keys_.empty() && blank_.size() == keys_.size()) FindSlots();
#endif
}

// The table's layout is private to CPython, so it is not assumed. Marks are stored by the public API and
// looked for, and the slots are used only if the public API then reads from another copy what was put there.
void DictMaker::FindSlots() {
  const py::object probe = Blank();
  std::vector<py::object> marks;
  for (size_t key = 0; key < keys_.size(); ++key)
    SetByLookUp(probe, key, marks.emplace_back(py::float_(0.5)));
  if (reinterpret_cast<PyDictObject*>(probe.ptr())->ma_values != nullptr) return;
  const size_t words = (probe.attr("__sizeof__")().cast<size_t>() - sizeof(PyDictObject)) / sizeof(PyObject*);
  std::vector<size_t> slots;
  for (size_t word = 0; word < words && slots.size() < marks.size(); ++word) {
    if (Words(probe)[word] == marks[slots.size()].ptr()) slots.push_back(word);
  }
  if (slots.size() < marks.size()) return;
  const py::object trial = Blank();
  for (size_t key = 0; key < keys_.size(); ++key) {
    if (Words(trial) == Words(blank_) || Words(trial)[slots[key]] != Py_None) return;
    Py_SETREF(Words(trial)[slots[key]], marks[key].inc_ref().ptr());
    if (PyDict_GetItem(trial.ptr(), keys_[key].ptr()) != marks[key].ptr()) return;
  }
  slots_ = std::move(slots);
}

}  // namespace pagerecord
