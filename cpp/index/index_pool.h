#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "index/shard_index.h"

namespace pagerecord {

// The index files that one SQL session has opened. An index that fails in any way is just not used.
// One thread at a time. The snapshots must outlive it.
class IndexPool {
 public:
  // Appends the ids of the shard's rows that may pass, and returns how many of the set's groups that
  // answers for. The shard's later groups must be scanned: all of them, if it returns 0.
  uint64_t Lookup(const Snapshot& snapshot, uint32_t shard, const Predicate& predicate,
                  std::vector<uint64_t>& ids);

 private:
  // Null for an index that is unusable.
  std::map<std::pair<const Snapshot*, uint32_t>, std::unique_ptr<ShardIndex>> kept_;
  size_t open_ = 0;
};

}  // namespace pagerecord
