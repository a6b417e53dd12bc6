// The part of MessagePack that raw records use: one map, of integers, floats and text. It is big-endian.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/buffer.h"

namespace pagerecord::mindrecord {

inline uint64_t LoadBig(const uint8_t* from, size_t width) {
  uint64_t value = 0;
  for (size_t i = 0; i < width; ++i) value = value << 8 | from[i];
  return value;
}

inline void PutBig(uint64_t value, size_t width, Buffer& to) {
  uint8_t* at = to.Extend(width);
  for (size_t i = width; i-- > 0; value >>= 8) at[i] = static_cast<uint8_t>(value);
}

// Each appends the shortest form.
void PutMapSize(size_t size, Buffer& to);
void PutInteger(int64_t value, Buffer& to);
void PutFloat(double value, Buffer& to);
void PutText(Bytes text, Buffer& to);

// Never reads past its bytes. Each call returns false if what comes next is something else, or cut short.
class MessageReader {
 public:
  explicit MessageReader(Bytes bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool done() const { return at_ == end_; }

  bool MapSize(uint64_t& size) {
    if (done()) return false;
    const uint8_t tag = *at_++;
    size = tag & 0x0FU;
    return tag >> 4 == 0x8 || ((tag == 0xDE || tag == 0xDF) && Big(size_t{2} << (tag - 0xDE), size));
  }

  bool Text(Bytes& text) {
    if (done()) return false;
    const uint8_t tag = *at_++;
    uint64_t size = tag & 0x1FU;
    if (tag >> 5 != 0x5 && !(tag >= 0xD9 && tag <= 0xDB && Big(size_t{1} << (tag - 0xD9), size)))
      return false;
    if (size > left()) return false;
    text = {at_, size};
    at_ += size;
    return true;
  }

  bool Integer(int64_t& value) {
    if (done()) return false;
    const uint8_t tag = *at_++;
    if (tag < 0x80 || tag >= 0xE0) {
      value = tag < 0x80 ? tag : tag - 0x100;
      return true;
    }
    const size_t width = size_t{1} << (tag & 3);
    uint64_t bits = 0;
    if (tag < 0xCC || tag > 0xD3 || !Big(width, bits)) return false;
    const size_t unused = tag >= 0xD0 ? 64 - 8 * width : 0;
    value = static_cast<int64_t>(bits << unused) >> unused;
    return tag >= 0xD0 || value >= 0;
  }

  // An integer counts too.
  bool Float(double& value) {
    uint64_t bits = 0;
    if (!done() && (*at_ == 0xCA || *at_ == 0xCB)) {
      const bool narrow = *at_++ == 0xCA;
      if (!Big(narrow ? 4 : 8, bits)) return false;
      value = narrow ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
      return true;
    }
    int64_t integer = 0;
    if (!Integer(integer)) return false;
    value = static_cast<double>(integer);
    return true;
  }

 private:
  size_t left() const { return static_cast<size_t>(end_ - at_); }

  bool Big(size_t width, uint64_t& value) {
    if (width > left()) return false;
    value = LoadBig(at_, width);
    at_ += width;
    return true;
  }

  const uint8_t* at_;
  const uint8_t* end_;
};

}  // namespace pagerecord::mindrecord
