// A page holds one field for a run of n rows. Its head has one checksum, kept in the footer.
//
//   fixed-width   head: | n values                                          | validity |
//   text          head: | n + 1 offsets (u32) | UTF-8                       | validity |
//   block         head: | 0 (u32) | n x (CRC32C, free dimensions, end; u32) | validity |
//                 body: | the values, back to back |
//
// The validity bitmap is there only if the page has nulls; a set bit marks a value. A null takes zeros in
// a fixed-width page and no bytes in the others. Each value in a body has its own checksum, so it is
// read and verified without its neighbours.
#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "format/schema.h"

namespace pagerecord {

constexpr uint8_t kPlainEncoding = 0;

// A page as the footer lists it. Offsets count from the start of the row group.
struct PageEntry {
  uint64_t head_offset = 0;
  uint64_t body_offset = 0;
  uint32_t head_size = 0;
  uint32_t body_size = 0;
  uint32_t crc = 0;
  uint16_t rows = 0;
  bool has_nulls = false;
};

inline size_t ValiditySize(const PageEntry& page) { return page.has_nulls ? (page.rows + size_t{7}) / 8 : 0; }

// Bytes that a block page's head spends on each row.
inline size_t BlockStride(const Field& field) { return 8 + 4 * field.free_dimensions(); }

// The size of a head without its text, if it has any.
inline size_t HeadFrameSize(const Field& field, const PageEntry& page) {
  const size_t rows = page.rows;
  if (field.layout() == Layout::kFixed) return rows * field.width() + ValiditySize(page);
  return 4 + rows * (field.layout() == Layout::kText ? 4 : BlockStride(field)) + ValiditySize(page);
}

// Where a value lies: for text within the head, for a block value within the body.
struct ValueRange {
  uint32_t offset = 0;
  uint32_t size = 0;
  bool valid = false;  // false if the page's own numbers point outside it
};

// Reads a head whose size fits its entry. It trusts nothing else, since mapped bytes can change.
struct PageView {
  const PageEntry* entry;
  const uint8_t* head;

  bool IsNull(size_t row) const {
    return entry->has_nulls &&
           (head[entry->head_size - ValiditySize(*entry) + row / 8] >> (row % 8) & 1) == 0;
  }

  ValueRange TextRange(size_t row) const {
    const size_t start = 4 * (entry->rows + size_t{1});
    ValueRange range = Between(head + 4 * row, 4, entry->head_size - start - ValiditySize(*entry));
    range.offset += static_cast<uint32_t>(start);
    return range;
  }

  ValueRange BlockRange(size_t row, size_t stride) const {
    return Between(head + row * stride, stride, entry->body_size);
  }
  uint32_t BlockChecksum(size_t row, size_t stride) const { return Load<uint32_t>(head + row * stride + 4); }
  uint32_t BlockDimension(size_t row, size_t stride, size_t free_dimension) const {
    return Load<uint32_t>(head + row * stride + 8 + 4 * free_dimension);
  }

 private:
  static ValueRange Between(const uint8_t* at, size_t stride, size_t limit) {
    const auto begin = Load<uint32_t>(at);
    const auto end = Load<uint32_t>(at + stride);
    return {begin, end - begin, begin <= end && end <= limit};
  }
};

}  // namespace pagerecord
