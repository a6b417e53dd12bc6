// The table `rows` of an index and its trees, written without SQLite.
#pragma once

#include <span>

#include "index/checked_database.h"
#include "store/snapshot.h"

namespace pagerecord {

// Whether the index fields are few and none is text, so that every record is short.
bool CanWriteTrees(const Definition& definition);

// Fills the empty, committed table and its trees with the rows of these groups of one shard.
void WriteTrees(const CheckedDatabase& database, const Snapshot& snapshot, std::span<const GroupEntry> groups,
                const Interrupt& interrupt);

inline std::string TreeName(const Field& field) { return "by_" + field.name(); }

}  // namespace pagerecord
