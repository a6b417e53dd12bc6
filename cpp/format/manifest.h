// What a commit adds to shard 0:   | definition, if it changed | runs of group entries | manifest |
//
// The manifest is whole in itself but small. It refers to the definition and to the runs, which later
// manifests share, so a commit writes little and opening a set reads little, however long its history.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "format/coding.h"
#include "format/header.h"
#include "format/statistics.h"

namespace pagerecord {

// What an indexed field holds in one group, as coarse keys. With nothing but nulls, `low` is above `high`.
struct GroupBounds {
  uint32_t field = 0;
  uint64_t low = 0;
  uint64_t high = 0;
};
constexpr size_t kMaxBoundedFields = 8;

struct GroupEntry {
  uint64_t first_row = 0;  // not stored: groups are listed in the order of their rows
  uint32_t rows = 0;
  uint32_t shard = 0;
  uint64_t offset = 0;  // of its first page
  Extent footer;
  // The first 8 bytes of the id of the commit that added it. Two copies of a set that agree on this
  // agree on all the groups up to here.
  uint64_t lineage = 0;
  // They let a query pass over shards without opening them, so a set of one shard has none.
  std::vector<GroupBounds> bounds;
};

constexpr uint32_t kMaxRunGroups = 512;

// A block that lists consecutive groups.
struct Run {
  uint64_t first_group = 0;  // not stored
  uint64_t first_row = 0;    // not stored
  uint32_t groups = 0;
  uint64_t rows = 0;
  Extent extent;
};

struct Manifest {
  uint64_t version = 0;
  Id commit{};
  CommitRecord parent;  // all zeros in the first commit
  Extent definition;
  std::vector<uint64_t> shard_sizes;  // committed bytes; shard 0's is where this block ends
  std::vector<Run> runs;
  std::string statistics;  // see EncodeSetStatistics

  uint64_t rows() const { return runs.empty() ? 0 : runs.back().first_row + runs.back().rows; }
  uint64_t groups() const { return runs.empty() ? 0 : runs.back().first_group + runs.back().groups; }
};

// The encoders append a sealed block to `out`, whose first byte is at `origin` in the file.
Extent EncodeManifest(const Manifest& manifest, Buffer& out, uint64_t origin);
Extent EncodeRun(std::span<const GroupEntry> groups, Buffer& out, uint64_t origin);

// All that the results refer to lies within the committed bytes.
Manifest DecodeManifest(Bytes block, const CommitRecord& record, uint32_t shard_count,
                        const std::string& path);
std::vector<GroupEntry> DecodeRun(Bytes block, const Run& run, const Manifest& manifest,
                                  const std::string& path);

// An item for each field, over all rows. Apart from the manifest, since reading them takes the schema.
std::string EncodeSetStatistics(const Schema& schema, const std::vector<Statistics>& statistics);
std::vector<Statistics> DecodeSetStatistics(const Schema& schema, const Manifest& manifest,
                                            const std::string& path);

}  // namespace pagerecord
