// What marks an SQLite file as a PageRecord index.
#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace pagerecord {

// "PREC", as SQLite's application id, which it stores big-endian at byte 68.
constexpr uint32_t kIndexApplicationId = 0x50524543;
constexpr size_t kIndexSignatureSize = 72;

inline bool HasIndexSignature(Bytes start) {
  return start.size() >= kIndexSignatureSize && AsText(start).starts_with("SQLite format 3") &&
         AsText(start).substr(68, 4) == "PREC";
}

}  // namespace pagerecord
