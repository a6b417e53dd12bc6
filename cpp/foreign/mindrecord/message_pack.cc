#include "foreign/mindrecord/message_pack.h"

#include <cmath>
#include <limits>

namespace pagerecord::mindrecord {
namespace {

// The tags for 1, 2, 4 and 8 bytes follow each other. `bits` is how many the value needs.
void PutTagged(uint8_t first_tag, uint64_t value, uint64_t bits, Buffer& to) {
  const int step = bits <= 8 ? 0 : bits <= 16 ? 1 : bits <= 32 ? 2 : 3;
  to.Put(static_cast<uint8_t>(first_tag + step));
  PutBig(value, size_t{1} << step, to);
}

uint64_t BitsOf(uint64_t value) { return static_cast<uint64_t>(std::bit_width(value)); }

}  // namespace

void PutMapSize(size_t size, Buffer& to) {
  if (size < 16) return to.Put(static_cast<uint8_t>(0x80 + size));
  to.Put<uint8_t>(0xDE);
  PutBig(size, 2, to);
}

void PutInteger(int64_t value, Buffer& to) {
  const auto bits = static_cast<uint64_t>(value);
  if (value >= -32 && value < 128) return to.Put(static_cast<uint8_t>(bits));
  PutTagged(value >= 0 ? 0xCC : 0xD0, bits, value >= 0 ? BitsOf(bits) : BitsOf(~bits) + 1, to);
}

void PutFloat(double value, Buffer& to) {
  const bool narrow =
      std::abs(value) <= std::numeric_limits<float>::max() && static_cast<float>(value) == value;
  to.Put<uint8_t>(narrow ? 0xCA : 0xCB);
  PutBig(narrow ? std::bit_cast<uint32_t>(static_cast<float>(value)) : std::bit_cast<uint64_t>(value),
         narrow ? 4 : 8, to);
}

void PutText(Bytes text, Buffer& to) {
  if (text.size() < 32) {
    to.Put(static_cast<uint8_t>(0xA0 + text.size()));
  } else {
    PutTagged(0xD9, text.size(), BitsOf(text.size()), to);
  }
  to.Append(text);
}

}  // namespace pagerecord::mindrecord
