// Index files are derived from committed rows: built aside, synced and renamed in.
// The caller holds the writer's lock on the set.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "store/snapshot.h"

namespace pagerecord {

// Brings up to date the indexes of `changed` shards, but for large ones that lag only a little, and makes
// those that are missing. It goes on past a failure, and returns a line for each.
std::vector<std::string> UpdateIndexes(const Snapshot& snapshot, const std::vector<uint32_t>& changed,
                                       const Interrupt& interrupt);

// Builds every index anew. Throws at the first failure.
void RebuildIndexes(const Snapshot& snapshot, const Interrupt& interrupt);

// A line for each index that is missing, damaged, foreign or further behind than UpdateIndexes leaves it.
// This one needs no lock.
std::vector<std::string> VerifyIndexes(const Snapshot& snapshot, const Interrupt& interrupt);

}  // namespace pagerecord
