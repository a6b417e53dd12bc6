// The start of every data file. Each part has a disk sector to itself, so a torn write spoils one at most.
//
//   0      preamble   magic | format version | required features | set id | shard | shard count | CRC32C
//   4096   record A   commit number | commit id | manifest extent | CRC32C
//   8192   record B   the same
//   12288  row groups and, in shard 0, the blocks of each commit
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "format/coding.h"

namespace pagerecord {

constexpr uint32_t kFormatVersion = 1;
constexpr uint32_t kMaxShards = 1000;
constexpr size_t kSectorSize = 4096;
constexpr size_t kHeaderSize = 3 * kSectorSize;
constexpr size_t kPreambleSize = 44;
constexpr size_t kRecordSize = 44;
constexpr size_t kSetIdOffset = 16;
constexpr std::array<uint64_t, 2> kRecordOffsets{kSectorSize, 2 * kSectorSize};

struct Preamble {
  Id set{};
  uint32_t shard = 0;
  uint32_t shard_count = 1;

  bool operator==(const Preamble&) const = default;
};

// In shard 0 it says which commit is the newest. In another shard it is a hint: the last commit that
// changed that shard.
struct CommitRecord {
  uint64_t version = 0;  // commits count from 1
  Id commit{};
  Extent manifest;

  bool operator==(const CommitRecord&) const = default;
};

struct Header {
  Preamble preamble;
  std::array<std::optional<CommitRecord>, 2> records;  // empty where the checksum fails
  bool padding_is_zero = true;

  // The valid record with the higher commit number.
  std::optional<CommitRecord> Newest() const;
};

// Whether the bytes start as a data file does.
bool HasDataMagic(Bytes start);

// A whole header with both records set.
Buffer EncodeHeader(const Preamble& preamble, const CommitRecord& record);

// The checksum covers the preamble too, so a record is valid in its own file only.
Buffer EncodeRecord(const Preamble& preamble, const CommitRecord& record);

// `start` is the first kHeaderSize bytes of a file, or all of a shorter one. Both throw kCorruption.
Preamble DecodePreamble(Bytes start, const std::string& path);
Header DecodeHeader(Bytes start, const std::string& path);

}  // namespace pagerecord
