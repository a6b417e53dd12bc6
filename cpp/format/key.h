// Scalar values of every type under one ordering.
#pragma once

#include <bit>
#include <cmath>
#include <compare>
#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "base/float16.h"
#include "format/schema.h"

namespace pagerecord {

// Keys of one field sort as its values do. Text uses `text` (by bytes), all other types `number`.
struct Key {
  uint64_t number = 0;
  std::string text;

  std::strong_ordering operator<=>(const Key&) const = default;
};

// A number that never falls as keys rise: for text, its first eight bytes.
inline uint64_t Coarse(const Key& key) {
  uint64_t start = 0;
  key.text.copy(reinterpret_cast<char*>(&start), sizeof(start));
  return key.number | __builtin_bswap64(start);
}

constexpr uint64_t kSignBit = uint64_t{1} << 63;

// For every integer type but uint64, whose key is the value, and for bool, date and timestamp.
inline uint64_t KeyOfInteger(int64_t value) { return static_cast<uint64_t>(value) ^ kSignBit; }
inline int64_t IntegerOfKey(uint64_t key) { return static_cast<int64_t>(key ^ kSignBit); }

// NaN has no place in the order. No other float has this key.
constexpr uint64_t kNanKey = 0;

// Both zeros have the same key.
inline uint64_t KeyOfFloat(double value) {
  if (std::isnan(value)) return kNanKey;
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}
inline double FloatOfKey(uint64_t key) {
  return std::bit_cast<double>((key & kSignBit) != 0 ? key ^ kSignBit : ~key);
}

// Calls `use` with a function from the address of a fixed-width value of this type to its key, so that
// a loop over values is compiled for each type.
template <typename Use>
decltype(auto) WithKeyReader(Type type, Use&& use) {
  switch (type) {
    case Type::kInt8:
      return use([](const uint8_t* at) { return KeyOfInteger(Load<int8_t>(at)); });
    case Type::kInt16:
      return use([](const uint8_t* at) { return KeyOfInteger(Load<int16_t>(at)); });
    case Type::kInt32:
      return use([](const uint8_t* at) { return KeyOfInteger(Load<int32_t>(at)); });
    case Type::kBool:
    case Type::kUInt8:
      return use([](const uint8_t* at) { return KeyOfInteger(*at); });
    case Type::kUInt16:
      return use([](const uint8_t* at) { return KeyOfInteger(Load<uint16_t>(at)); });
    case Type::kUInt32:
      return use([](const uint8_t* at) { return KeyOfInteger(Load<uint32_t>(at)); });
    case Type::kUInt64:
      return use([](const uint8_t* at) { return Load<uint64_t>(at); });
    case Type::kFloat16:
      return use([](const uint8_t* at) { return KeyOfFloat(WidenFloat16(Load<uint16_t>(at))); });
    case Type::kFloat32:
      return use([](const uint8_t* at) { return KeyOfFloat(Load<float>(at)); });
    case Type::kFloat64:
      return use([](const uint8_t* at) { return KeyOfFloat(Load<double>(at)); });
    default:
      return use([](const uint8_t* at) { return KeyOfInteger(Load<int64_t>(at)); });
  }
}

inline uint64_t KeyAt(Type type, const uint8_t* at) {
  return WithKeyReader(type, [&](auto read) { return read(at); });
}

}  // namespace pagerecord
