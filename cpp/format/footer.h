// The last block of a row group. For each field in the schema's order:
//
//   | page shift | for each page: encoding, has nulls, head size, head CRC32C, [body size],
//     and if it is compact: width, and base or number of dictionary entries |
//   | size of the statistics | for each page: its statistics |
//
// A page has 2^shift rows, a field's last page the rest. Offsets are not stored, since a group has no
// gaps: heads of scalar fields, heads of block fields, bodies, footer, each part in the schema's order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "format/coding.h"
#include "format/page.h"
#include "format/statistics.h"

namespace pagerecord {

constexpr uint32_t kMaxGroupRows = 65536;
constexpr uint8_t kMaxPageShift = 12;

// One field's pages in one group.
struct Chunk {
  uint32_t first_page = 0;
  uint32_t page_count = 0;
  uint8_t page_shift = 0;
  // Where its page statistics lie in the footer's block. Set by DecodeFooter.
  uint32_t statistics_offset = 0;
  uint32_t statistics_size = 0;
};

struct Footer {
  std::vector<Chunk> chunks;  // one for each field
  std::vector<PageEntry> pages;
};

// `statistics` has an item for each page. Appends to `out`, whose first byte is at `origin` in the file.
Extent EncodeFooter(const Schema& schema, const Footer& footer, const std::vector<Statistics>& statistics,
                    Buffer& out, uint64_t origin);

// The pages that it returns fill exactly the `data_size` bytes before the footer, and each head is at
// least as long as its frame.
Footer DecodeFooter(const Schema& schema, uint32_t rows, uint64_t data_size, Bytes block,
                    const Extent& extent, const std::string& path);

// An item for each page of the chunk, from the block that DecodeFooter has accepted.
std::vector<Statistics> DecodePageStatistics(const Field& field, const Chunk& chunk, Bytes block,
                                             const std::string& path);

}  // namespace pagerecord
