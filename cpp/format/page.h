// A page holds one field for a run of n rows. Its head has one checksum, kept in the footer.
//
//   fixed-width   head: | n values                                          | validity |
//   text          head: | n + 1 offsets | UTF-8                             | validity |
//    as a dictionary:   | n codes | m + 1 offsets | UTF-8 of the m entries  | validity |
//   block         head: | 0 (u32) | n x (CRC32C, free dimensions, end; u32) | validity |
//                 body: | the values, back to back |
//
// In the compact encoding, integers and the elements of integer arrays are narrowed, offsets may have two
// bytes rather than four, and text may be a dictionary. Each row is still found without reading another.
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
constexpr uint8_t kCompactEncoding = 1;

// A page as the footer lists it. Offsets count from the start of the row group.
struct PageEntry {
  uint64_t base = 0;  // is added to each stored integer
  uint8_t width = 0;  // of a stored number or element, or in text of an offset
  bool has_nulls = false;
  uint16_t rows = 0;
  uint16_t entries = 0;  // of the dictionary, if there is one
  uint32_t head_size = 0;
  uint32_t body_size = 0;
  uint64_t body_offset = 0;
  uint64_t head_offset = 0;
  uint32_t crc = 0;

  size_t code_width() const { return entries == 0 ? 0 : entries <= 256 ? 1 : 2; }
  // Where a text page's offsets start, and its text.
  size_t offsets_start() const { return code_width() * rows; }
  size_t text_start() const {
    return offsets_start() + ((entries == 0 ? rows : entries) + size_t{1}) * width;
  }
};

inline uint8_t PlainWidth(const Field& field) {
  return static_cast<uint8_t>(field.layout() == Layout::kText ? 4 : field.width());
}

inline size_t ValiditySize(const PageEntry& page) { return page.has_nulls ? (page.rows + size_t{7}) / 8 : 0; }

// Bytes that a block page's head spends on each row.
inline size_t BlockStride(const Field& field) { return 8 + 4 * field.free_dimensions(); }

// The size of a head without its text, if it has any.
inline size_t HeadFrameSize(const Field& field, const PageEntry& page) {
  if (field.layout() == Layout::kText) return page.text_start() + ValiditySize(page);
  const size_t rows = page.rows;
  return (field.layout() == Layout::kFixed ? rows * page.width : 4 + rows * BlockStride(field)) +
         ValiditySize(page);
}

// Where a value lies: for text within the head, for a block value within the body.
struct ValueRange {
  uint32_t offset = 0;
  uint32_t size = 0;
  bool valid = false;  // false if the page's own numbers point outside it
};

// This many bytes after a head must be readable, so that a number of any width is one load.
constexpr size_t kHeadSlack = 8;

// Reads a head whose size fits its entry. It trusts nothing else, since mapped bytes can change.
struct PageView {
  const PageEntry* entry;
  const uint8_t* head;

  bool IsNull(size_t row) const {
    return entry->has_nulls &&
           (head[entry->head_size - ValiditySize(*entry) + row / 8] >> (row % 8) & 1) == 0;
  }

  // The low bytes are the value of a fixed-width field, unless it is null.
  uint64_t Bits(size_t row) const { return entry->base + Number(head + row * entry->width, entry->width); }

  // The bytes of the head that a row starts from.
  const uint8_t* FixedAddress(size_t row) const { return head + row * entry->width; }
  const uint8_t* TextAddress(size_t row) const {
    return head + row * (entry->entries == 0 ? entry->width : entry->code_width());
  }

  ValueRange TextRange(size_t row) const {
    if (entry->entries != 0) {
      row = Number(TextAddress(row), entry->code_width());
      if (row >= entry->entries) return {};
    }
    const size_t width = entry->width;
    const size_t start = entry->text_start();
    const uint8_t* at = head + entry->offsets_start() + row * width;
    ValueRange range = Between(Number(at, width), Number(at + width, width),
                               entry->head_size - start - ValiditySize(*entry));
    range.offset += static_cast<uint32_t>(start);
    return range;
  }

  ValueRange BlockRange(size_t row, size_t stride) const {
    const uint8_t* at = head + row * stride;
    return Between(Load<uint32_t>(at), Load<uint32_t>(at + stride), entry->body_size);
  }
  uint32_t BlockChecksum(size_t row, size_t stride) const { return Load<uint32_t>(head + row * stride + 4); }
  uint32_t BlockDimension(size_t row, size_t stride, size_t free_dimension) const {
    return Load<uint32_t>(head + row * stride + 8 + 4 * free_dimension);
  }

 private:
  // Two shifts, since one of 64 bits is undefined.
  static uint64_t Number(const uint8_t* at, size_t width) {
    return Load<uint64_t>(at) & ~(~uint64_t{0} << 4 * width << 4 * width);
  }
  static ValueRange Between(uint64_t begin, uint64_t end, size_t limit) {
    return {static_cast<uint32_t>(begin), static_cast<uint32_t>(end - begin), begin <= end && end <= limit};
  }
};

}  // namespace pagerecord
