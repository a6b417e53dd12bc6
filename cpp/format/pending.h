// The contents of `<stem>.pending`, whose appearance commits a new set that still has its staged names.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "format/coding.h"

namespace pagerecord {

// With the stem, enough to name and to recognize every file of a set.
struct SetIdentity {
  Id set{};
  uint32_t shard_count = 1;

  bool operator==(const SetIdentity&) const = default;
};

struct Pending {
  SetIdentity fresh;
  std::vector<SetIdentity> replaced;
};

constexpr size_t kMaxPendingSize = 65536;

Buffer EncodePending(const Pending& pending);
Pending DecodePending(Bytes file, const std::string& path);

}  // namespace pagerecord
