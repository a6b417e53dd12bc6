#include "store/row_group.h"

#include <algorithm>

#include "base/crc32c.h"

namespace pagerecord {
namespace {

// From this size on, one system call costs less than the page faults of a mapping.
constexpr uint32_t kLargeValue = 32768;

}  // namespace

RowGroup::RowGroup(const Schema& schema, const Shard& shard, const GroupEntry& entry)
    : schema_(schema), shard_(shard), entry_(entry), footer_block_(shard.ReadBlock(entry.footer)) {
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

BlockValue RowGroup::Block(size_t field, const Place& place, int64_t* shape) const {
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
  return {entry_.offset + place.page.entry->body_offset + range.offset, range.size,
          place.page.BlockChecksum(place.row, stride)};
}

void RowGroup::ReadBlock(size_t field, uint32_t row, const BlockValue& value, uint8_t* to) const {
  if (shard_.mapped() != nullptr && value.size < kLargeValue) {
    std::memcpy(to, shard_.mapped() + value.offset, value.size);
  } else {
    shard_.Read(value.offset, {to, value.size});
  }
  if (Crc32c({to, value.size}) != value.crc) FailRows(field, row, 1, "checksum mismatch");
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
