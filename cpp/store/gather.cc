#include "store/gather.h"

#include <algorithm>

#include "base/thread_pool.h"

namespace pagerecord {
namespace {

// Rows planned at a time: their cells stay in the processor's cache from one field to the next.
constexpr size_t kPlanStep = 2048;
// Less than this is copied sooner than another thread wakes.
constexpr uint64_t kTaskBytes = 256 << 10;
constexpr size_t kPrefetchRows = 3;
constexpr size_t kPrefetchBytes = 1024;
// Fewer values than this are not worth asking whether they are in memory.
constexpr size_t kColdRows = 16;

template <typename T>
void CopyFixed(size_t field, std::span<const Cell> cells, T* values, uint8_t* is_null) {
  for (const Cell& cell : cells) {
    const RowGroup::Place place = cell.group->Find(field, cell.row);
    *values++ = Load<T>(place.Fixed(sizeof(T)));
    if (is_null != nullptr) *is_null++ = place.IsNull() ? 1 : 0;
  }
}

}  // namespace

void Gather::Plan(const Table& table, const Rows& rows, std::span<const uint32_t> fields) try {
  schema_ = &table.schema();
  rows_ = rows.count;
  fields_.assign(fields.begin(), fields.end());
  deferred_.clear();
  if (columns_.size() < fields.size()) {
    columns_.resize(fields.size());
    sources_.resize(fields.size());
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    const Field& field = schema_->at(fields[i]);
    Column& column = columns_[i];
    column.targets.clear();
    column.values.Resize(0);
    if (field.nullable()) column.is_null.Resize(rows_);
    if (field.is_array()) column.shapes.Resize(rows_ * field.shape().size() * sizeof(int64_t));
    if (field.layout() == Layout::kFixed) {
      column.values.Resize(rows_ * field.width());
    } else {
      deferred_.push_back(i);
      sources_[i].Resize(rows_ * sizeof(Source));
      column.offsets.Resize((rows_ + 1) * sizeof(int64_t));
      column.offsets.as<int64_t>()[0] = 0;
    }
  }
  // Cells are needed again only to copy deferred values.
  const bool keep_cells = !deferred_.empty();
  cells_.Resize((keep_cells ? rows_ : std::min(rows_, kPlanStep)) * sizeof(Cell));
  for (size_t first = 0; first < rows_; first += kPlanStep) {
    const std::span cells(cells_.as<Cell>() + (keep_cells ? first : 0), std::min(kPlanStep, rows_ - first));
    table.Locate(rows.Slice(first, cells.size()), cells.data(), pins_);
    for (size_t i = 0; i < fields.size(); ++i) PlanColumn(i, first, cells);
    if (keep_cells) continue;
    for (const auto& group : pins_) group->shard().CheckUnchanged();
    pins_.clear();
  }
} catch (...) {
  Release();
  throw;
}

void Gather::PlanColumn(size_t column, size_t first, std::span<const Cell> cells) {
  const size_t number = fields_[column];
  const Field& field = (*schema_)[number];
  Column& out = columns_[column];
  uint8_t* is_null = field.nullable() ? out.is_null.data() + first : nullptr;
  if (field.layout() == Layout::kFixed) {
    switch (field.width()) {
      case 1:
        return CopyFixed(number, cells, out.values.as<uint8_t>() + first, is_null);
      case 2:
        return CopyFixed(number, cells, out.values.as<uint16_t>() + first, is_null);
      case 4:
        return CopyFixed(number, cells, out.values.as<uint32_t>() + first, is_null);
      default:
        return CopyFixed(number, cells, out.values.as<uint64_t>() + first, is_null);
    }
  }
  // A short loop that only asks for each row's entry lets the cache misses overlap.
  const size_t stride = field.layout() == Layout::kText ? sizeof(uint32_t) : BlockStride(field);
  for (const Cell& cell : cells) __builtin_prefetch(cell.group->Find(number, cell.row).Fixed(stride));
  const size_t rank = field.shape().size();
  Source* source = sources_[column].as<Source>() + first;
  int64_t* offset = out.offsets.as<int64_t>() + first;
  int64_t* shape = rank == 0 ? nullptr : out.shapes.as<int64_t>() + first * rank;
  for (const Cell& cell : cells) {
    const RowGroup::Place place = cell.group->Find(number, cell.row);
    *source = {nullptr, {}, !place.IsNull()};
    if (!source->present) {
      source->value.size = static_cast<uint32_t>(field.fixed_size());
      for (size_t i = 0; i < rank; ++i) shape[i] = std::max<int64_t>(field.shape()[i], 0);
    } else if (field.layout() == Layout::kText) {
      const Bytes text = AsBytes(cell.group->Text(number, place));
      source->address = text.data();
      source->value.size = static_cast<uint32_t>(text.size());
    } else {
      source->value = cell.group->Block(number, place, shape);
      if (const uint8_t* file = cell.group->shard().mapped()) source->address = file + source->value.offset;
    }
    // Early, since translating a random address takes as long as loading the value.
    __builtin_prefetch(source->address, 0, 2);
    if (is_null != nullptr) *is_null++ = source->present ? 0 : 1;
    offset[1] = offset[0] + source->value.size;
    ++offset;
    ++source;
    shape += rank;
  }
}

uint64_t Gather::BytesOfFirst(size_t count) const {
  int64_t bytes = 0;
  for (const size_t column : deferred_) bytes += columns_[column].offsets.as<int64_t>()[count];
  return static_cast<uint64_t>(bytes);
}

size_t Gather::RowsWithin(uint64_t bytes) const {
  if (BytesOfFirst(rows_) <= bytes) return rows_;
  size_t count = 1;
  while (count < rows_ && BytesOfFirst(count + 1) <= bytes) ++count;
  return count;
}

// One read at a time leaves a disk mostly idle. If a sample of the values is not in memory, ask for all.
void Gather::StartReadingIfCold(size_t column, size_t count) const {
  const Source* sources = sources_[column].as<Source>();
  const Cell* cells = cells_.as<Cell>();
  const auto cold = [&](size_t i) {
    return sources[i].present && !cells[i].group->shard().IsLoaded(sources[i].value.offset);
  };
  if (count < kColdRows || (!cold(count / 2) && !cold(count - 1))) return;
  for (size_t i = 0; i < count;) {
    const Shard& shard = cells[i].group->shard();
    const uint64_t start = sources[i].value.offset;
    uint64_t end = start;
    for (; i < count && &cells[i].group->shard() == &shard && sources[i].value.offset == end; ++i) {
      end += sources[i].present ? sources[i].value.size : 0;
    }
    if (end > start) shard.StartReading(start, end - start);
  }
}

void Gather::CopyValues(size_t column, size_t begin, size_t end) {
  const size_t field = fields_[column];
  const bool is_text = (*schema_)[field].layout() == Layout::kText;
  const Source* sources = sources_[column].as<Source>();
  Column& out = columns_[column];
  for (size_t row = begin; row < end; ++row) {
    if (row + kPrefetchRows < end && sources[row + kPrefetchRows].address != nullptr) {
      const Source& ahead = sources[row + kPrefetchRows];
      const size_t size = std::min<size_t>(ahead.value.size, kPrefetchBytes);
      for (size_t at = 0; at < size; at += 64) __builtin_prefetch(ahead.address + at);
    }
    const Source& source = sources[row];
    uint8_t* to = out.targets.empty() ? out.values.data() + out.offsets.as<int64_t>()[row] : out.targets[row];
    if (to == nullptr) continue;
    if (!source.present) {
      std::memset(to, 0, source.value.size);
    } else if (is_text) {
      std::memcpy(to, source.address, source.value.size);
    } else {
      const Cell& cell = cells_.as<Cell>()[row];
      cell.group->ReadBlock(field, cell.row, source.value, to);
    }
  }
}

void Gather::Copy(size_t count) try {
  for (const size_t column : deferred_) {
    Column& out = columns_[column];
    if (out.targets.empty()) out.values.Resize(static_cast<size_t>(out.offsets.as<int64_t>()[count]));
    if ((*schema_)[fields_[column]].layout() == Layout::kBlock) StartReadingIfCold(column, count);
  }
  const size_t tasks = std::max<size_t>(1, std::min<size_t>(count, BytesOfFirst(count) / kTaskBytes));
  const auto copy = [&](size_t task) {
    for (const size_t column : deferred_)
      CopyValues(column, count * task / tasks, count * (task + 1) / tasks);
  };
  if (tasks == 1) {
    copy(0);
  } else {
    ParallelFor(tasks, copy);
  }
  for (const auto& group : pins_) group->shard().CheckUnchanged();
  Release();
} catch (...) {
  Release();
  throw;
}

void Gather::Release() { pins_.clear(); }

}  // namespace pagerecord
