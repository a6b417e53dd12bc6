// The start of a data file in MindSpore's format. It says all there is to know about the rest.
//
//   | L (u64) | L bytes of JSON | gap | page 0 | page 1 | ...       page p is at header_size + p * page_size
//
// A row is a record in a blob page and a record in a raw page. A group is the rows of one blob page; their
// raw records lie together in one raw page, which may hold several groups.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "format/schema.h"
#include "io/file.h"

namespace pagerecord::mindrecord {

constexpr uint64_t kDefaultHeaderSize = uint64_t{1} << 24;
constexpr uint64_t kDefaultPageSize = uint64_t{1} << 25;
// What MindSpore writes and appends to: multiples of 4 within these. It reads others too.
constexpr uint64_t kMinHeaderSize = uint64_t{1} << 14;
constexpr uint64_t kMaxHeaderSize = uint64_t{1} << 27;
constexpr uint64_t kMinPageSize = uint64_t{1} << 15;
constexpr uint64_t kMaxPageSize = uint64_t{1} << 28;
// Of the length before the JSON, and before each record.
constexpr uint32_t kPrefixSize = 8;

// What all shards of a set have in common.
struct SetHeader {
  Definition definition{{}, {}, {}, kDefaultPageSize};  // fields are sorted by name
  uint64_t header_size = kDefaultHeaderSize;
  bool packed = true;  // integer arrays; false in version 2.0
  int64_t compression_size = 0;
  std::vector<std::string> shard_names;
  std::set<std::string> shapeless;  // blob fields of shape [], which the schema has as [1]

  uint64_t PageOffset(uint64_t page) const { return header_size + page * definition.page_size; }
};

// Records back to back, within one page.
struct Stretch {
  uint32_t page = 0;
  uint32_t offset = 0;
  uint32_t size = 0;

  uint32_t end() const { return offset + size; }
  bool operator==(const Stretch&) const = default;
};

struct GroupPages {
  uint64_t first_row = 0;  // within the shard
  uint32_t rows = 0;
  Stretch blob;
  Stretch raw;

  bool operator==(const GroupPages&) const = default;
};

// The pages of one shard. A group's id is its position.
struct PageList {
  std::vector<GroupPages> groups;
  uint32_t page_count = 0;

  uint64_t rows() const { return groups.empty() ? 0 : groups.back().first_row + groups.back().rows; }
  // Where the last record ends in the file; 0 without rows.
  uint64_t End(const SetHeader& set) const;
};

struct Header {
  SetHeader set;
  uint32_t shard = 0;
  PageList pages;
};

// The length and the JSON, as far as the file has them. Empty unless it starts as a header does.
std::string ReadHeaderBytes(File& file);

// Both take and give the length and the JSON together. All that a decoded header lists is consistent, but it
// has not been compared with the file's size.
Header DecodeHeader(std::string_view bytes, const std::string& path);
std::string EncodeHeader(const SetHeader& set, uint32_t shard, const PageList& pages);

// Throws kSchema unless the format can hold the field.
void CheckField(const Field& field);

// The schema with scalar float32 as float64 and, with `integers`, scalar int32 as int64. Files hold such
// values as they were given, whatever the declared type.
Schema Widened(const Schema& schema, bool integers);

}  // namespace pagerecord::mindrecord
