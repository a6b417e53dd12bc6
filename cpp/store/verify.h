#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "store/snapshot.h"

namespace pagerecord {

// One line for each finding. Each names its file.
struct Findings {
  std::vector<std::string> damage;  // rows of this commit cannot be read, or a shard is not what it should be
  std::vector<std::string> warnings;  // every row of this commit reads well all the same
};

// Reads every byte that the commit depends on, through new handles, and goes on past damage.
// Throws only if the commit cannot be opened at all, or is no longer there.
Findings Verify(const Snapshot& snapshot, const Interrupt& interrupt);

}  // namespace pagerecord
