#include "store/row_group.h"

#include <algorithm>

#include "base/crc32c.h"

namespace pagerecord {
namespace {

const RowGroup& GroupOf(const Cell& cell) { return static_cast<const RowGroup&>(*cell.group); }

template <typename T>
void CopyFixed(size_t field, std::span<const Cell> cells, T* values, uint8_t* is_null) {
  for (const Cell& cell : cells) {
    const RowGroup::Place place = GroupOf(cell).Find(field, cell.row);
    *values++ = Load<T>(place.Fixed(sizeof(T)));
    if (is_null != nullptr) *is_null++ = place.IsNull() ? 1 : 0;
  }
}

void PlanColumn(const Field& field, size_t number, std::span<const Cell> cells, Column& out, size_t first) {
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
  for (const Cell& cell : cells) __builtin_prefetch(GroupOf(cell).Find(number, cell.row).Fixed(stride));
  const size_t rank = field.shape().size();
  int64_t* shape = rank == 0 ? nullptr : out.shapes.as<int64_t>() + first * rank;
  for (const Cell& cell : cells) {
    const RowGroup::Place place = GroupOf(cell).Find(number, cell.row);
    Source source{};
    if (place.IsNull()) {
      source.size = static_cast<uint32_t>(field.fixed_size());
      for (size_t i = 0; i < rank; ++i) shape[i] = std::max<int64_t>(field.shape()[i], 0);
    } else if (field.layout() == Layout::kText) {
      const Bytes text = AsBytes(GroupOf(cell).Text(number, place));
      const auto size = static_cast<uint32_t>(text.size());
      source = {text.data(), 0, size, size, 0, true};
    } else {
      source = GroupOf(cell).Block(number, place, shape);
    }
    // Early, since translating a random address takes as long as loading the value.
    __builtin_prefetch(source.address, 0, 2);
    if (is_null != nullptr) *is_null++ = source.present ? 0 : 1;
    out.SetSource(first++, source);
    shape += rank;
  }
}

}  // namespace

RowGroup::RowGroup(const Schema& schema, const Shard& shard, const GroupEntry& entry)
    : Group(Format::kPageRecord, shard),
      schema_(schema),
      shard_(shard),
      entry_(entry),
      footer_block_(shard.ReadBlock(entry.footer)) {
  try {
    footer_ = DecodeFooter(schema, entry.rows, entry.footer.offset - entry.offset, footer_block_.bytes(),
                           entry.footer, shard.path());
  } catch (const Error& error) {
    shard_.CheckUnchanged();
    Fail(error.kind(), error.what(), " (rows ", entry.first_row, " to ", entry.first_row + entry.rows - 1,
         ")");
  }
  heads_ = decltype(heads_)(footer_.pages.size());
  memory_ = sizeof(RowGroup) + footer_block_.capacity() + footer_.chunks.size() * sizeof(Chunk);
  for (const PageEntry& page : footer_.pages) {
    memory_ += sizeof(PageEntry) + sizeof(void*) + (shard_.mapped() == nullptr ? page.head_size : 0);
  }
}

RowGroup::~RowGroup() {
  if (shard_.mapped() != nullptr) return;
  for (const auto& head : heads_) delete[] head.load();
}

const uint8_t* RowGroup::LoadHead(size_t field, uint32_t page) const {
  const PageEntry& wanted = footer_.pages[page];
  const uint64_t offset = entry_.offset + wanted.head_offset;
  std::unique_ptr<uint8_t[]> copy;  // NOLINT(modernize-avoid-c-arrays)
  if (shard_.mapped() == nullptr) {
    copy.reset(new uint8_t[wanted.head_size]);
    shard_.Read(offset, {copy.get(), wanted.head_size});
  }
  const uint8_t* head = copy ? copy.get() : shard_.mapped() + offset;
  if (Crc32c({head, wanted.head_size}) != wanted.crc) FailPage(field, &wanted, "checksum mismatch");
  const uint8_t* present = nullptr;
  if (!heads_[page].compare_exchange_strong(present, head)) return present;
  return copy ? copy.release() : head;
}

Source RowGroup::Block(size_t field, const Place& place, int64_t* shape) const {
  const Field& type = schema_[field];
  const size_t stride = BlockStride(type);
  const ValueRange range = place.page.BlockRange(place.row, stride);
  if (!range.valid) FailPage(field, place.page.entry, "invalid offsets");
  if (type.is_array()) {
    // The product leaves out zeros, and is capped so that it cannot overflow.
    uint64_t product = type.width();
    bool empty = false;
    size_t free_dimension = 0;
    for (const int64_t declared : type.shape()) {
      const int64_t size =
          declared >= 0 ? declared : place.page.BlockDimension(place.row, stride, free_dimension++);
      *shape++ = size;
      empty = empty || size == 0;
      product = std::min(product * static_cast<uint64_t>(std::max<int64_t>(size, 1)), kMaxValueSize + 1);
    }
    if (product > kMaxValueSize || (empty ? 0 : product) != range.size) {
      FailPage(field, place.page.entry, "invalid shape");
    }
  }
  const uint64_t offset = entry_.offset + place.page.entry->body_offset + range.offset;
  const uint8_t* address = shard_.mapped() != nullptr ? shard_.mapped() + offset : nullptr;
  return {address, offset, range.size, range.size, place.page.BlockChecksum(place.row, stride), true};
}

void RowGroup::Plan(std::span<const Cell> cells, std::span<const uint32_t> fields, std::span<Column> columns,
                    size_t first) const {
  for (size_t i = 0; i < fields.size(); ++i)
    PlanColumn(schema_[fields[i]], fields[i], cells, columns[i], first);
}

void RowGroup::Read(size_t field, uint32_t row, const Source& source, uint8_t* to) const {
  if (schema_[field].layout() == Layout::kText) {
    std::memcpy(to, source.address, source.size);
    return;
  }
  shard_.Copy(source.offset, {to, source.size});
  if (Crc32c({to, source.size}) != source.crc) FailRows(field, row, 1, "checksum mismatch");
}

std::vector<Statistics> RowGroup::PageStatistics(size_t field) const {
  return DecodePageStatistics(schema_[field], footer_.chunks[field], footer_block_.bytes(), shard_.path());
}

void RowGroup::FailPage(size_t field, const PageEntry* page, const char* fault) const {
  const Chunk& pages = footer_.chunks[field];
  const auto number = static_cast<uint64_t>(page - &footer_.pages[pages.first_page]);
  FailRows(field, number << pages.page_shift, page->rows, fault);
}

void RowGroup::FailRows(size_t field, uint64_t first, uint64_t count, const char* fault) const {
  shard_.CheckUnchanged();
  const uint64_t id = entry_.first_row + first;
  Fail(ErrorKind::kCorruption, shard_.path(), ": ", fault, " in field \"", schema_[field].name(), "\", ",
       count == 1 ? Concat("row ", id) : Concat("rows ", id, " to ", id + count - 1));
}

}  // namespace pagerecord
