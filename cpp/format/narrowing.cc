#include "format/narrowing.h"

#include <algorithm>

#include "base/vectorized.h"

namespace pagerecord {
namespace {

template <typename T>
Narrowing NarrowingAs(Bytes elements) {
  T lowest = 0;
  T highest = 0;
  Vectorized([&] {
    const uint8_t* from = elements.data();
    T low = Load<T>(from);
    T high = low;
    for (size_t i = 0, count = elements.size() / sizeof(T); i < count; ++i) {
      low = std::min(low, Load<T>(from + i * sizeof(T)));
      high = std::max(high, Load<T>(from + i * sizeof(T)));
    }
    lowest = low;
    highest = high;
  });
  const uint64_t span = static_cast<uint64_t>(highest) - static_cast<uint64_t>(lowest);
  const auto bytes = (static_cast<unsigned>(std::bit_width(span)) + 7) / 8;
  return {static_cast<uint64_t>(lowest), static_cast<uint8_t>(std::bit_ceil(bytes))};
}

// Adds `delta` in the wider of the two types, wrapping around.
template <typename From, typename To>
void ConvertAs(const uint8_t* __restrict from, size_t count, uint64_t delta, uint8_t* __restrict to) {
  using Wider = std::conditional_t<(sizeof(From) > sizeof(To)), From, To>;
  for (size_t i = 0; i < count; ++i) {
    Store(to + i * sizeof(To),
          static_cast<To>(Load<From>(from + i * sizeof(From)) + static_cast<Wider>(delta)));
  }
}

template <typename Use>
void WithUnsigned(size_t width, const Use& use) {
  if (width == 1) return use(uint8_t{});
  if (width == 2) return use(uint16_t{});
  return width == 4 ? use(uint32_t{}) : use(uint64_t{});
}

void Convert(Bytes from, size_t from_width, uint64_t delta, uint8_t* to, size_t to_width) {
  WithUnsigned(from_width, [&]<typename From>(From) {
    WithUnsigned(to_width, [&]<typename To>(To) {
      if constexpr (sizeof(From) != sizeof(To)) {
        Vectorized([&] { ConvertAs<From, To>(from.data(), from.size() / sizeof(From), delta, to); });
      }
    });
  });
}

}  // namespace

Narrowing NarrowingOf(Type type, Bytes elements) {
  const bool is_signed = type >= Type::kInt8 && type <= Type::kInt64;
  Narrowing narrowing;
  WithUnsigned(TypeWidth(type), [&]<typename T>(T) {
    narrowing = is_signed ? NarrowingAs<std::make_signed_t<T>>(elements) : NarrowingAs<T>(elements);
  });
  return narrowing;
}

void Narrow(Bytes elements, size_t width, const Narrowing& narrowing, uint8_t* to) {
  Convert(elements, width, 0 - narrowing.base, to, narrowing.width);
}

void Widen(Bytes stored, const Narrowing& narrowing, size_t width, uint8_t* to) {
  Convert(stored, narrowing.width, narrowing.base, to, width);
}

}  // namespace pagerecord
