// Integers stored in fewer bytes than their type has, as their distance from a base.
#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "format/schema.h"

namespace pagerecord {

struct Narrowing {
  uint64_t base = 0;  // the bits of the lowest value
  uint8_t width = 0;
};

inline bool IsInteger(Type type) { return type != Type::kBool && type < Type::kString && !IsFloat(type); }

// For the elements of arrays: the least of 1, 2, 4 and 8 bytes that holds them all. There is at least one.
Narrowing NarrowingOf(Type type, Bytes elements);

// `width` is that of the type, and larger than the narrowing's.
void Narrow(Bytes elements, size_t width, const Narrowing& narrowing, uint8_t* to);
void Widen(Bytes stored, const Narrowing& narrowing, size_t width, uint8_t* to);

}  // namespace pagerecord
