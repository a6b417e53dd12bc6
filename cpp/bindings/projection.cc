#include "bindings/projection.h"

#include "base/prefetch.h"
#include "base/thread_pool.h"

namespace pagerecord {
namespace {

// From this size on a value is read straight into its Python object, although that takes the GIL once more.
constexpr size_t kDirectValueSize = 4096;

constexpr size_t kPrefetchRows = 3;
constexpr size_t kPrefetchBytes = 2048;

DictMaker MakerFor(const std::vector<FieldRecipe>& recipes) {
  std::vector<py::object> keys;
  bool atomic = true;
  for (const auto& [field, key, dtype, finish_value, finish_column] : recipes) {
    keys.push_back(key);
    atomic = atomic && finish_value.is_none();
  }
  return {std::move(keys), atomic};
}

}  // namespace

Projection::Projection(std::shared_ptr<TableHandle> handle, const std::vector<FieldRecipe>& recipes)
    : handle_(std::move(handle)), dicts_(MakerFor(recipes)) {
  const auto source = table();
  for (const FieldRecipe& recipe : recipes) {
    const uint32_t field = fields_.emplace_back(std::get<0>(recipe));
    outputs_.emplace_back(source->schema().at(field), recipe);
    row_bytes_ += source->BytesOf(field) / std::max<uint64_t>(source->rows(), 1) + 8;
  }
}

py::object Projection::Row(int64_t position) {
  std::unique_ptr<Reading> reading = ReadRows({.count = 1, .start = position}, 0);
  py::object row = MakeRow(*reading, 0);
  KeepReading(std::move(reading));
  return row;
}

py::list Projection::SomeRows(const py::object& positions, uint64_t bytes) {
  std::unique_ptr<Reading> reading = ReadRows(RowsOf(positions), bytes);
  py::list rows(reading->count);
  for (size_t row = 0; row < reading->count; ++row) {
    PyList_SET_ITEM(rows.ptr(), static_cast<Py_ssize_t>(row), MakeRow(*reading, row).release().ptr());
  }
  KeepReading(std::move(reading));
  return rows;
}

py::object Projection::Batch(const py::object& positions) {
  const Rows rows = RowsOf(positions);
  return ReadBatches(rows, 1, rows.count)[0];
}

py::list Projection::Batches(const py::object& positions, uint64_t size) {
  const Rows rows = RowsOf(positions);
  if (size == 0) throw py::value_error("a batch has at least one row");
  return ReadBatches(rows, rows.count / size + (rows.count % size != 0 ? 1 : 0), size);
}

py::list Projection::ReadBatches(const Rows& rows, size_t count, uint64_t size) {
  const auto source = table();
  std::vector<std::unique_ptr<Reading>> readings(count);
  for (auto& reading : readings) reading = TakeReading();
  {
    const WithoutGil unlocked;
    ParallelFor(count, [&](size_t batch) {
      Reading& reading = *readings[batch];
      reading.count = std::min(size, rows.count - batch * size);
      reading.gather.Plan(*source, rows.count == 0 ? rows : rows.Slice(batch * size, reading.count), fields_);
      reading.gather.Copy(reading.count);
    });
  }
  py::list batches;
  for (auto& reading : readings) {
    batches.append(MakeBatch(*reading));
    KeepReading(std::move(reading));
  }
  return batches;
}

std::unique_ptr<Projection::Reading> Projection::ReadRows(const Rows& rows, uint64_t bytes) {
  const auto source = table();
  std::unique_ptr<Reading> reading = TakeReading();
  bool direct = false;
  {
    const WithoutGil unlocked;
    reading->gather.Plan(*source, rows, fields_);
    reading->count = reading->gather.RowsWithin(bytes);
    direct = HasLargeValues(*reading);
    if (!direct) reading->gather.Copy(reading->count);
  }
  if (direct) {
    PlaceLargeValues(*reading);
    const WithoutGil unlocked;
    reading->gather.Copy(reading->count);
  }
  return reading;
}

bool Projection::IsLarge(size_t output, Reading& reading) const {
  return outputs_[output].field().layout() == Layout::kBlock &&
         reading.gather.columns()[output].offsets.as<uint64_t>()[reading.count] >
             reading.count * kDirectValueSize;
}

bool Projection::HasLargeValues(Reading& reading) const {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (IsLarge(i, reading)) return true;
  }
  return false;
}

void Projection::PlaceLargeValues(Reading& reading) const {
  reading.placed.resize(outputs_.size() * reading.count);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!IsLarge(i, reading)) continue;
    Column& column = reading.gather.columns()[i];
    column.targets.assign(reading.count, nullptr);
    for (size_t row = 0; row < reading.count; ++row) {
      if (outputs_[i].IsNull(column, row)) continue;
      std::tie(reading.placed[i * reading.count + row], column.targets[row]) =
          outputs_[i].EmptyBlock(column, row);
    }
  }
}

py::object Projection::MakeRow(Reading& reading, size_t row) {
  py::object dict = dicts_.Blank();
  const std::span<const Column> columns = reading.gather.columns();
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    if (outputs_[i].field().layout() == Layout::kBlock) {
      if (!column.targets.empty() && column.targets[row] != nullptr) {
        dicts_.Set(dict, i, reading.placed[i * reading.count + row]);
        continue;
      }
      if (column.targets.empty() && row + kPrefetchRows < reading.count) {
        PrefetchLines(column.ValueOf(row + kPrefetchRows), kPrefetchBytes);
      }
    }
    dicts_.Set(dict, i, outputs_[i].Value(column, row));
  }
  return dict;
}

void Projection::PrefetchRows(Reading& reading) const {
  for (const Column& column : reading.gather.columns()) {
    for (const Buffer* part : {&column.offsets, &column.shapes, &column.values})
      PrefetchLines(part->bytes(), 2 * kPrefetchBytes);
  }
}

py::object Projection::MakeBatch(Reading& reading) {
  py::object batch = dicts_.Blank();
  const std::span<Column> columns = reading.gather.columns();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i].field().layout() != Layout::kText) continue;
    for (const Buffer* part : {&columns[i].offsets, &columns[i].values})
      PrefetchLines(part->bytes(), 2 * kPrefetchBytes);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    dicts_.SetByLookUp(batch, i, outputs_[i].Array(columns[i], static_cast<npy_intp>(reading.count)));
  }
  return batch;
}

std::unique_ptr<Projection::Reading> Projection::TakeReading() {
  if (spares_.empty()) return std::make_unique<Reading>();
  std::unique_ptr<Reading> reading = std::move(spares_.back());
  spares_.pop_back();
  return reading;
}

void Projection::KeepReading(std::unique_ptr<Reading> reading) {
  constexpr size_t kMostKept = 8 << 20;
  reading->placed.clear();
  size_t held = (reading->gather.rows() + 16) * outputs_.size() * 64;
  for (const Column& column : reading->gather.columns()) held += column.values.capacity();
  if (held * (spares_.size() + 1) <= kMostKept) spares_.push_back(std::move(reading));
}

void BindProjection(py::module_& module) {
  py::class_<Projection, std::shared_ptr<Projection>>(module, "Projection")
      .def(py::init<std::shared_ptr<TableHandle>, const std::vector<FieldRecipe>&>())
      .def("row_bytes", &Projection::row_bytes)
      .def("row", &Projection::Row)
      .def("rows", &Projection::SomeRows)
      .def("batch", &Projection::Batch)
      .def("batches", &Projection::Batches);
}

}  // namespace pagerecord
