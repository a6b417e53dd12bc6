#include "foreign/mindrecord/packing.h"

#include <algorithm>

#include "foreign/mindrecord/message_pack.h"

namespace pagerecord::mindrecord {
namespace {

template <typename T>
void PackAs(Bytes elements, Buffer& to) {
  const size_t count = elements.size() / sizeof(T);
  const size_t code_bytes = (count + 3) / 4;
  PutBig(count, kCountSize, to);
  // Each element is stored whole, and the next one covers what it does not need.
  uint8_t* codes = to.Extend(code_bytes + elements.size());
  std::memset(codes, 0, code_bytes);
  uint8_t* at = codes + code_bytes;
  for (size_t i = 0; i < count; ++i) {
    const auto value = Load<T>(&elements[i * sizeof(T)]);
    const int64_t magnitude = value < 0 ? ~value : value;
    const int code =
        (magnitude > INT8_MAX ? 1 : 0) + (magnitude > INT16_MAX ? 1 : 0) + (magnitude > INT32_MAX ? 1 : 0);
    codes[i / 4] |= static_cast<uint8_t>(code << (6 - 2 * (i % 4)));
    Store(at, value);
    at += size_t{1} << code;
  }
  to.Resize(static_cast<size_t>(at - to.data()));
}

template <typename T>
bool UnpackAs(Bytes packed, MutableBytes to) {
  const size_t count = to.size() / sizeof(T);
  if (!MayHold(packed.size(), count)) return false;
  const uint8_t* codes = packed.data() + kCountSize;
  const uint8_t* at = codes + (count + 3) / 4;
  const uint8_t* end = packed.data() + packed.size();
  bool fits = true;
  const auto put = [&](size_t i, uint64_t bits, size_t width) {
    const int64_t value = static_cast<int64_t>(bits << (64 - 8 * width)) >> (64 - 8 * width);
    Store(&to[i * sizeof(T)], static_cast<T>(value));
    fits &= static_cast<T>(value) == value;
    at += width;
  };
  size_t i = 0;
  // Without branches, while four elements of any width can be loaded as eight bytes each.
  for (; i + 4 <= count && end - at >= 32; i += 4) {
    const uint8_t four = codes[i / 4];
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; ++k) put(i + k, Load<uint64_t>(at), size_t{1} << (four >> (6 - 2 * k) & 3));
  }
  for (; i < count; ++i) {
    const size_t width = size_t{1} << (codes[i / 4] >> (6 - 2 * (i % 4)) & 3);
    if (width > static_cast<size_t>(end - at)) return false;
    uint64_t bits = 0;
    std::memcpy(&bits, at, width);
    put(i, bits, width);
  }
  return fits && at == end;
}

}  // namespace

void Pack(Bytes elements, size_t width, Buffer& to) {
  return width == 4 ? PackAs<int32_t>(elements, to) : PackAs<int64_t>(elements, to);
}

bool Unpack(Bytes packed, size_t width, MutableBytes to) {
  return width == 4 ? UnpackAs<int32_t>(packed, to) : UnpackAs<int64_t>(packed, to);
}

}  // namespace pagerecord::mindrecord
