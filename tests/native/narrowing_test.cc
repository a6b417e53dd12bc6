#include "format/narrowing.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "harness.h"

namespace pagerecord::testing {
namespace {

// Past several rounds of the widest vectors, with every remainder.
constexpr size_t kLongest = 140;
constexpr uint8_t kGuard = 0xEE;

// The buffers start at odd addresses, and have a guard at either end.
template <typename T>
void CheckRoundTrip(Type type, uint64_t base, uint64_t span, size_t count, size_t width) {
  std::vector<uint8_t> given(count * sizeof(T) + 2, kGuard);
  const auto put = [&](size_t i, uint64_t distance) {
    Store(&given[1 + i * sizeof(T)], static_cast<T>(base + distance));
  };
  for (size_t i = 0; i < count; ++i) put(i, span / (i % 7 + 2));
  put(count / 2 - 1, 0);
  put(count - 1, span);
  const Bytes elements = Bytes(given).subspan(1, count * sizeof(T));
  const Narrowing narrowing = NarrowingOf(type, elements);
  CHECK(narrowing.base == base && narrowing.width == width, count, " from ", base, " over ", span);
  if (width == sizeof(T)) return;

  std::vector<uint8_t> stored(count * width + 2, kGuard);
  Narrow(elements, sizeof(T), narrowing, &stored[1]);
  uint64_t last = 0;
  std::copy_n(&stored[1 + (count - 1) * width], width, reinterpret_cast<uint8_t*>(&last));
  CHECK(last == span && stored.front() == kGuard && stored.back() == kGuard, count, " over ", span);
  std::vector<uint8_t> widened(given.size(), kGuard);
  Widen(Bytes(stored).subspan(1, count * width), narrowing, sizeof(T), &widened[1]);
  CHECK(widened == given, count, " from ", base, " over ", span);
}

template <typename T>
void CheckType(Type type) {
  const auto highest = static_cast<uint64_t>(std::numeric_limits<T>::max());
  const uint64_t lowest = std::is_signed_v<T> ? ~highest : 0;
  const std::vector<std::pair<uint64_t, size_t>> widths{{0, 1},           {0xFF, 1},      {0x100, 2},
                                                        {0xFFFF, 2},      {0x10000, 4},   {0xFFFFFFFF, 4},
                                                        {0x100000000, 8}, {UINT64_MAX, 8}};
  for (const auto& [span, width] : widths) {
    if (width > sizeof(T)) break;
    for (const uint64_t base : {lowest, lowest + (highest - lowest - span) / 2, highest - span}) {
      for (size_t count = 2; count <= kLongest; ++count) CheckRoundTrip<T>(type, base, span, count, width);
    }
  }
}

TEST(NarrowingRoundTripsAtEveryWidthAndLength) {
  CheckType<int8_t>(Type::kInt8);
  CheckType<int16_t>(Type::kInt16);
  CheckType<int32_t>(Type::kInt32);
  CheckType<int64_t>(Type::kInt64);
  CheckType<uint8_t>(Type::kUInt8);
  CheckType<uint16_t>(Type::kUInt16);
  CheckType<uint32_t>(Type::kUInt32);
  CheckType<uint64_t>(Type::kUInt64);
}

TEST(NarrowingOfOneElementIsItsOwnBase) {
  const std::vector<uint8_t> minus_one(4, 0xFF);
  const Narrowing narrowing = NarrowingOf(Type::kInt32, minus_one);
  CHECK(narrowing.base == UINT64_MAX && narrowing.width == 1);
  CHECK(NarrowingOf(Type::kUInt32, minus_one).base == UINT32_MAX);
}

}  // namespace
}  // namespace pagerecord::testing
