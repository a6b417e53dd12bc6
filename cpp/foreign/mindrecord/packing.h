// How arrays of int32 and int64 are stored:
//
//   | count (u32, big-endian) | a 2-bit code for each element, from the top bits down | the elements |
//
// An element takes 2^code bytes, signed and little-endian.
#pragma once

#include <cstdint>

#include "base/buffer.h"

namespace pagerecord::mindrecord {

constexpr size_t kCountSize = 4;

// `width` is that of the unpacked elements, 4 or 8. Appends to `to`.
void Pack(Bytes elements, size_t width, Buffer& to);

// Whether this many bytes could hold `count` packed elements.
inline bool MayHold(uint64_t size, uint64_t count) { return size >= kCountSize + (count + 3) / 4 + count; }

// Fills `to`. False unless `packed` holds exactly as many elements, and each fits the width.
bool Unpack(Bytes packed, size_t width, MutableBytes to);

}  // namespace pagerecord::mindrecord
