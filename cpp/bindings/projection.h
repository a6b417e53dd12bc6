#pragma once

#include <memory>
#include <vector>

#include "bindings/dict_maker.h"
#include "bindings/output.h"
#include "store/gather.h"

namespace pagerecord {

// Some fields of a table, ready to be read as dicts of values or as a dict of arrays.
class Projection {
 public:
  // Rows on their way from the file into dicts.
  struct Reading {
    Gather gather;
    size_t count = 0;
    // For each field and row in turn, the object that a large value is read straight into. Else empty.
    std::vector<py::object> placed;
  };

  Projection(std::shared_ptr<TableHandle> handle, const std::vector<FieldRecipe>& recipes);

  std::shared_ptr<const Table> table() const { return handle_->table(); }
  std::span<const uint32_t> fields() const { return fields_; }
  // About what these fields of a row take in a batch.
  uint64_t row_bytes() const { return row_bytes_; }

  py::object Row(int64_t position);
  // Only as many of the first rows as fit in `bytes`, but at least one.
  py::list SomeRows(const py::object& positions, uint64_t bytes);
  py::object Batch(const py::object& positions);
  // The rows in batches of `size`, which are gathered side by side. The last may be shorter.
  py::list Batches(const py::object& positions, uint64_t size);

  // The steps of those. Between Plan and Copy, PlaceLargeValues may make objects to copy into.
  bool HasLargeValues(Reading& reading) const;
  void PlaceLargeValues(Reading& reading) const;
  py::object MakeRow(Reading& reading, size_t row);
  // Asks for what MakeRow will soon need, which another core has written.
  void PrefetchRows(Reading& reading) const;
  py::object MakeBatch(Reading& reading);

  // Readings are kept for the next use, which then allocates little. The GIL guards them.
  std::unique_ptr<Reading> TakeReading();
  void KeepReading(std::unique_ptr<Reading> reading);

 private:
  bool IsLarge(size_t output, Reading& reading) const;
  std::unique_ptr<Reading> ReadRows(const Rows& rows, uint64_t bytes);
  py::list ReadBatches(const Rows& rows, size_t count, uint64_t size);

  std::shared_ptr<TableHandle> handle_;
  std::vector<uint32_t> fields_;
  std::vector<Output> outputs_;
  uint64_t row_bytes_ = 0;
  DictMaker dicts_;
  std::vector<std::unique_ptr<Reading>> spares_;
};

}  // namespace pagerecord
