#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string>

#include "base/bytes.h"

namespace pagerecord {

// 128 random bits that name a set or a commit.
using Id = std::array<uint8_t, 16>;

inline Id RandomId() {
  // The default device may be a processor instruction, which on some processors returns a constant.
  std::random_device device("/dev/urandom");
  Id id{};
  for (size_t i = 0; i < id.size(); i += 4) Store<uint32_t>(&id[i], device());
  return id;
}

inline std::string ToHex(Bytes bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : bytes) {
    text += kDigits[byte >> 4];
    text += kDigits[byte & 15];
  }
  return text;
}

}  // namespace pagerecord
