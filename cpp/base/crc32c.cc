#include "base/crc32c.h"

#include <array>

#if defined(__x86_64__)
#include <nmmintrin.h>
#define PR_CRC_TARGET __attribute__((target("sse4.2")))
#elif defined(__aarch64__)
#include <arm_acle.h>
#if __has_include(<sys/auxv.h>)
#include <sys/auxv.h>
#endif
#if defined(__clang__)
#define PR_CRC_TARGET __attribute__((target("crc")))
#else
#define PR_CRC_TARGET __attribute__((target("+crc")))
#endif
#endif

namespace pagerecord {
namespace {

// Polynomials are bit-reflected: bit 31 is the coefficient of x^0.
constexpr uint32_t kPolynomial = 0x82F63B78;
constexpr uint32_t kOne = 0x80000000;

constexpr uint32_t TimesX(uint32_t a) { return (a >> 1) ^ ((a & 1) != 0 ? kPolynomial : 0); }

constexpr uint32_t Multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = TimesX(b)) {
    if ((a & kOne) != 0) product ^= b;
  }
  return product;
}

// Gives the register's value after a fixed number of zero bytes, in four look-ups.
class ZeroRun {
 public:
  constexpr explicit ZeroRun(size_t bytes) {
    uint32_t factor = kOne;
    for (size_t bit = 0; bit < bytes * 8; ++bit) factor = TimesX(factor);
    for (uint32_t part = 0; part < 4; ++part) {
      for (uint32_t byte = 0; byte < 256; ++byte) table_[part][byte] = Multiply(byte << (8 * part), factor);
    }
  }

  uint32_t operator()(uint32_t crc) const {
    return table_[0][crc & 255] ^ table_[1][(crc >> 8) & 255] ^ table_[2][(crc >> 16) & 255] ^
           table_[3][crc >> 24];
  }

 private:
  std::array<std::array<uint32_t, 256>, 4> table_{};
};

template <size_t kBytes>
constexpr ZeroRun kSkip(kBytes);

#ifdef PR_CRC_TARGET

#if defined(__x86_64__)
constexpr const char* kHardware = "sse4.2";
using Register = uint64_t;
bool HasHardware() noexcept { return __builtin_cpu_supports("sse4.2"); }
PR_CRC_TARGET inline Register Word(Register crc, const uint8_t* at) {
  return _mm_crc32_u64(crc, Load<uint64_t>(at));
}
PR_CRC_TARGET inline uint32_t Byte(uint32_t crc, uint8_t byte) { return _mm_crc32_u8(crc, byte); }
#else
constexpr const char* kHardware = "armv8";
using Register = uint32_t;
bool HasHardware() noexcept {
#if defined(__ARM_FEATURE_CRC32)
  return true;
#elif defined(HWCAP_CRC32)
  return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#else
  return false;
#endif
}
PR_CRC_TARGET inline Register Word(Register crc, const uint8_t* at) {
  return __crc32cd(crc, Load<uint64_t>(at));
}
PR_CRC_TARGET inline uint32_t Byte(uint32_t crc, uint8_t byte) { return __crc32cb(crc, byte); }
#endif

// The instruction takes three cycles but starts one every cycle, so three lanes run for the price of one.
template <size_t kLane>
PR_CRC_TARGET inline Register ThreeLanes(Register crc, const uint8_t*& at, const uint8_t* end) {
  for (; static_cast<size_t>(end - at) >= 3 * kLane; at += 3 * kLane) {
    Register second = 0;
    Register third = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < kLane; i += 8) {
      crc = Word(crc, at + i);
      second = Word(second, at + kLane + i);
      third = Word(third, at + 2 * kLane + i);
    }
    crc = kSkip<kLane>(kSkip<kLane>(static_cast<uint32_t>(crc)) ^ static_cast<uint32_t>(second)) ^ third;
  }
  return crc;
}

PR_CRC_TARGET uint32_t Crc32cHardware(Bytes data, uint32_t seed) {
  const uint8_t* at = data.data();
  const uint8_t* end = at + data.size();
  Register wide = ~seed;
  wide = ThreeLanes<1024>(wide, at, end);
  wide = ThreeLanes<256>(wide, at, end);
  wide = ThreeLanes<64>(wide, at, end);
  for (; end - at >= 8; at += 8) wide = Word(wide, at);
  auto crc = static_cast<uint32_t>(wide);
  for (; at != end; ++at) crc = Byte(crc, *at);
  return ~crc;
}

const bool kUseHardware = HasHardware();

#else

constexpr const char* kHardware = "portable";
constexpr bool kUseHardware = false;
constexpr auto Crc32cHardware = Crc32cPortable;

#endif

}  // namespace

uint32_t Crc32cPortable(Bytes data, uint32_t seed) {
  uint32_t crc = ~seed;
  size_t i = 0;
  for (; i + 8 <= data.size(); i += 8) {
    crc = kSkip<8>(crc ^ Load<uint32_t>(&data[i])) ^ kSkip<4>(Load<uint32_t>(&data[i + 4]));
  }
  for (; i < data.size(); ++i) crc = kSkip<1>(crc ^ data[i]);
  return ~crc;
}

uint32_t Crc32c(Bytes data, uint32_t seed) {
  return kUseHardware ? Crc32cHardware(data, seed) : Crc32cPortable(data, seed);
}

const char* Crc32cImplementation() { return kUseHardware ? kHardware : "portable"; }

}  // namespace pagerecord
