// The SQLite file beside each shard. MindSpore reads nothing without it; we write it, and never read by it.
//
//   INDEXES     for each row its number, the places of its two records, and for each index field
//               INC_<k> (always 0) and <field>_0
//   SHARD_NAME  the data file's name
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "foreign/mindrecord/record_table.h"

namespace pagerecord::mindrecord {

// The scalar fields whose names MindSpore's SQL can take.
std::vector<uint32_t> IndexableFields(const Schema& schema);

// In these three, the table reads `as_written`.

// Whether the .db lists as many rows as `pages`, and the last one where it is. It takes a few reads.
bool SeemsCurrent(FileSystem& files, const RecordTable& table, size_t shard, const PageList& pages);

// Writes and syncs a .db under the name `to`. With `kept_rows`, it extends a copy of the present one, which
// has that many. If an index field holds NaN or infinity, it stops and returns that field.
std::optional<uint32_t> WriteDatabase(FileSystem& files, const RecordTable& table, size_t shard,
                                      std::optional<uint64_t> kept_rows, const std::string& to);

// Throws kCorruption unless the .db agrees with every row of the shard.
void CheckDatabase(FileSystem& files, const RecordTable& table, size_t shard, const Interrupt& interrupt);

}  // namespace pagerecord::mindrecord
