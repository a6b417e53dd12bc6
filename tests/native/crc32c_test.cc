#include "base/crc32c.h"

#include <iostream>
#include <numeric>
#include <vector>

#include "base/permutation.h"
#include "harness.h"

namespace pagerecord::testing {
namespace {

// The definition, one bit at a time.
uint32_t BitByBit(Bytes data, uint32_t seed) {
  uint32_t crc = ~seed;
  for (const uint8_t byte : data) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82F63B78 : 0);
  }
  return ~crc;
}

std::vector<uint8_t> Noise(size_t size) {
  std::vector<uint8_t> bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<uint8_t>(Mix(i + 1));
  return bytes;
}

// The 32-byte vectors are those of iSCSI (RFC 3720).
TEST(Crc32cGivesTheKnownValues) {
  std::vector<uint8_t> rising(32);
  std::iota(rising.begin(), rising.end(), 0);
  for (const auto crc : {Crc32c, BitByBit}) {
    CHECK(crc({}, 0) == 0);
    CHECK(crc(AsBytes("123456789"), 0) == 0xE3069283);
    CHECK(crc(std::vector<uint8_t>(32, 0), 0) == 0x8A9136AA);
    CHECK(crc(std::vector<uint8_t>(32, 255), 0) == 0x62A8AB43);
    CHECK(crc(rising, 0) == 0x46DD794E);
    CHECK(crc(std::vector<uint8_t>(rising.rbegin(), rising.rend()), 0) == 0x113FDB5C);
  }
}

TEST(Crc32cAgreesAtEveryLengthAlignmentAndSeed) {
  for (const Crc32cImplementation& one : Crc32cImplementations())
    std::cout << "running on " << one.name << '\n';
  // Past two rounds of the widest lanes, and one of each narrower kind.
  constexpr size_t kLongest = 7200;
  const std::vector<uint8_t> noise = Noise(kLongest + 8);
  for (size_t start = 0; start < 8; ++start) {
    for (const uint32_t seed : {0U, 0xFFFFFFFFU, static_cast<uint32_t>(Mix(start + 1))}) {
      uint32_t expected = seed;
      for (size_t size = 0; size < kLongest; ++size) {
        const Bytes data = Bytes(noise).subspan(start, size);
        for (const Crc32cImplementation& one : Crc32cImplementations()) {
          std::vector<uint8_t> copy(size + 2, 0xEE);
          CHECK(one.sum(nullptr, data, seed) == expected && one.copy(&copy[1], data, seed) == expected,
                one.name, ": ", size, " bytes from ", start, ", seed ", seed);
          CHECK(copy.front() == 0xEE && copy.back() == 0xEE && AsText(copy).substr(1, size) == AsText(data),
                one.name, ": ", size, " bytes");
        }
        expected = BitByBit(Bytes(noise).subspan(start + size, 1), expected);
      }
    }
  }
}

TEST(Crc32cContinuesFromItsSeed) {
  const std::vector<uint8_t> noise = Noise(1000003);
  const uint32_t whole = BitByBit(noise, 0);
  for (size_t cut = 0; cut < noise.size(); cut = cut * 3 + 1) {
    CHECK(Crc32c(Bytes(noise).subspan(cut), Crc32c(Bytes(noise).first(cut))) == whole, "Cut at ", cut);
  }
}

}  // namespace
}  // namespace pagerecord::testing
