// What the set at kStem may hold, given what its writers were told, and the check that it does.
#pragma once

#include <optional>
#include <vector>

#include "memory_file_system.h"
#include "sample_set.h"

namespace pagerecord::testing {

// Empty if there is no set.
using Contents = std::optional<Numbers>;

class Ledger {
 public:
  // Commits a writer whose set then holds `rows`. Until Commit returns, the earlier contents are right too.
  std::vector<uint32_t> Commit(Writer& writer, const Numbers& rows);

  // Fails unless the set is whole: it holds what is allowed, verifies and answers a query.
  Contents CheckReadable(FileSystem& files) const;

  // The next writer: it appends to the set that holds `found`, or creates one if there is none.
  void WriteMore(FileSystem& files, const Contents& found);

  // Fails unless the set is whole, a next writer can add to it, that survives a power cut, and nothing is
  // left but shards and their indexes. A file named `excused` may stay.
  void CheckRecovers(MemoryFileSystem files, const std::string& excused = "") const;

  // Changes whenever what is allowed does.
  size_t revision() const { return revision_; }

 private:
  std::vector<Contents> allowed_{std::nullopt};
  size_t revision_ = 0;
};

}  // namespace pagerecord::testing
