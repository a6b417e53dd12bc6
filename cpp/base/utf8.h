#pragma once

#include "base/bytes.h"

namespace pagerecord {

// Whether Python's strict decoder takes it: no surrogates, no overlong forms, nothing above U+10FFFF.
inline bool IsUtf8(Bytes text) {
  for (size_t at = 0; at < text.size();) {
    if (text.size() - at >= 8 && (Load<uint64_t>(&text[at]) & 0x8080808080808080) == 0) {
      at += 8;
      continue;
    }
    const uint8_t lead = text[at++];
    if (lead < 0x80) continue;
    const auto more = static_cast<size_t>(std::countl_one(lead)) - 1;
    if (more < 1 || more > 3 || text.size() - at < more) return false;
    uint32_t point = lead & (0x3FU >> more);
    for (const uint8_t next : text.subspan(at, more)) {
      if ((next & 0xC0) != 0x80) return false;
      point = point << 6 | (next & 0x3FU);
    }
    at += more;
    const uint32_t lowest = more == 1 ? 0x80 : more == 2 ? 0x800 : 0x10000;
    if (point < lowest || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) return false;
  }
  return true;
}

}  // namespace pagerecord
