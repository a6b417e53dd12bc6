#pragma once

#include "base/bytes.h"

namespace pagerecord {

// Asks for the cache lines of the first `most` bytes.
inline void PrefetchLines(Bytes bytes, size_t most) {
  const uint8_t* end = bytes.data() + (bytes.size() < most ? bytes.size() : most);
  for (const uint8_t* at = bytes.data(); at < end; at += 64) __builtin_prefetch(at);
  if (!bytes.empty()) __builtin_prefetch(end - 1);
  // GCC removes calls to a function that only prefetches, as having no effect.
  asm volatile("");
}

}  // namespace pagerecord
