#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "store/snapshot.h"
#include "store/table.h"

namespace pagerecord {

// Runs `check`, and returns whether it passed. A failure becomes a line.
template <typename Check>
bool Attempt(std::vector<std::string>& lines, const Check& check) {
  try {
    check();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kStale) throw;
    if (lines.empty() || lines.back() != error.what()) lines.emplace_back(error.what());
    return false;
  }
}

// Reads every byte that the commit depends on, through new handles, and goes on past damage.
// Throws only if the commit cannot be opened at all, or is no longer there.
Findings Verify(const Snapshot& snapshot, const Interrupt& interrupt);

}  // namespace pagerecord
