#include "base/crc32c.h"

#include <array>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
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

// Loads a value, and with kCopy stores it at the same place in `to`.
template <bool kCopy, typename T>
T Pass(uint8_t* to, const uint8_t* from, size_t at) {
  const auto value = Load<T>(from + at);
  if constexpr (kCopy) Store(to + at, value);
  return value;
}

template <bool kCopy>
uint32_t Portable(uint8_t* to, Bytes data, uint32_t seed) {
  uint32_t crc = ~seed;
  size_t at = 0;
  for (; at + 8 <= data.size(); at += 8) {
    const auto word = Pass<kCopy, uint64_t>(to, data.data(), at);
    crc = kSkip<8>(crc ^ static_cast<uint32_t>(word)) ^ kSkip<4>(static_cast<uint32_t>(word >> 32));
  }
  for (; at < data.size(); ++at) crc = kSkip<1>(crc ^ Pass<kCopy, uint8_t>(to, data.data(), at));
  return ~crc;
}

#ifdef PR_CRC_TARGET

#if defined(__x86_64__)
constexpr const char* kHardware = "sse4.2";
using Register = uint64_t;
bool HasHardware() noexcept { return __builtin_cpu_supports("sse4.2"); }
PR_CRC_TARGET inline Register Word(Register crc, uint64_t word) { return _mm_crc32_u64(crc, word); }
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
PR_CRC_TARGET inline Register Word(Register crc, uint64_t word) { return __crc32cd(crc, word); }
PR_CRC_TARGET inline uint32_t Byte(uint32_t crc, uint8_t byte) { return __crc32cb(crc, byte); }
#endif

// The instruction takes three cycles but starts one every cycle, so three lanes run for the price of one.
template <bool kCopy, size_t kLane>
PR_CRC_TARGET inline Register ThreeLanes(Register crc, uint8_t* to, Bytes data, size_t& at) {
  for (; data.size() - at >= 3 * kLane; at += 3 * kLane) {
    Register second = 0;
    Register third = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < kLane; i += 8) {
      crc = Word(crc, Pass<kCopy, uint64_t>(to, data.data(), at + i));
      second = Word(second, Pass<kCopy, uint64_t>(to, data.data(), at + kLane + i));
      third = Word(third, Pass<kCopy, uint64_t>(to, data.data(), at + 2 * kLane + i));
    }
    crc = kSkip<kLane>(kSkip<kLane>(static_cast<uint32_t>(crc)) ^ static_cast<uint32_t>(second)) ^ third;
  }
  return crc;
}

template <bool kCopy>
PR_CRC_TARGET inline uint32_t OneLane(Register wide, uint8_t* to, Bytes data, size_t at) {
  for (; data.size() - at >= 8; at += 8) wide = Word(wide, Pass<kCopy, uint64_t>(to, data.data(), at));
  auto crc = static_cast<uint32_t>(wide);
  for (; at != data.size(); ++at) crc = Byte(crc, Pass<kCopy, uint8_t>(to, data.data(), at));
  return ~crc;
}

template <bool kCopy>
PR_CRC_TARGET uint32_t Hardware(uint8_t* to, Bytes data, uint32_t seed) {
  size_t at = 0;
  Register wide = ThreeLanes<kCopy, 1024>(~seed, to, data, at);
  wide = ThreeLanes<kCopy, 256>(wide, to, data, at);
  wide = ThreeLanes<kCopy, 64>(wide, to, data, at);
  return OneLane<kCopy>(wide, to, data, at);
}

#endif

#if defined(__x86_64__)
#define PR_FOLD_TARGET __attribute__((target("avx2,vpclmulqdq,pclmul,sse4.2")))

constexpr int64_t PowerOfX(size_t exponent) {
  uint32_t power = kOne;
  for (size_t i = 0; i < exponent; ++i) power = TimesX(power);
  return power;
}

// Each 16 bytes of `state` become a value with the same remainder that lies kBytes later, and join `later`.
template <size_t kBytes>
PR_FOLD_TARGET inline __m256i Fold(__m256i state, __m256i later) {
  constexpr int64_t kLow = PowerOfX(8 * kBytes + 31);
  constexpr int64_t kHigh = PowerOfX(8 * kBytes - 33);
  const __m256i factors = _mm256_set_epi64x(kHigh, kLow, kHigh, kLow);
  return _mm256_clmulepi64_epi128(state, factors, 0x00) ^ _mm256_clmulepi64_epi128(state, factors, 0x11) ^
         later;
}

template <bool kCopy>
PR_FOLD_TARGET inline __m256i PassVector(uint8_t* to, const uint8_t* from, size_t at) {
  __m256i value = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at));
  if constexpr (kCopy) _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + at), value);
  return value;
}

// By carry-less multiplication. It reads in one stream and with few instructions, which suits bytes that
// come from memory rather than from a cache.
template <bool kCopy>
PR_FOLD_TARGET uint32_t Folded(uint8_t* to, Bytes data, uint32_t seed) {
  constexpr size_t kAhead = 1536;
  if (data.size() < 128) return OneLane<kCopy>(~seed, to, data, 0);
  const uint8_t* from = data.data();
  __m256i a = PassVector<kCopy>(to, from, 0) ^ _mm256_set_epi64x(0, 0, 0, ~seed);
  __m256i b = PassVector<kCopy>(to, from, 32);
  __m256i c = PassVector<kCopy>(to, from, 64);
  __m256i d = PassVector<kCopy>(to, from, 96);
  size_t at = 128;
  for (; data.size() - at >= 128; at += 128) {
    if (data.size() - at >= kAhead + 128) {
      __builtin_prefetch(from + at + kAhead);
      __builtin_prefetch(from + at + kAhead + 64);
    }
    a = Fold<128>(a, PassVector<kCopy>(to, from, at));
    b = Fold<128>(b, PassVector<kCopy>(to, from, at + 32));
    c = Fold<128>(c, PassVector<kCopy>(to, from, at + 64));
    d = Fold<128>(d, PassVector<kCopy>(to, from, at + 96));
  }
  d = Fold<32>(Fold<64>(a, c), Fold<64>(b, d));
  for (; data.size() - at >= 32; at += 32) d = Fold<32>(d, PassVector<kCopy>(to, from, at));
  Register wide = 0;
  for (const uint64_t word : std::bit_cast<std::array<uint64_t, 4>>(d)) wide = Word(wide, word);
  return OneLane<kCopy>(wide, to, data, at);
}

#endif

std::vector<Crc32cImplementation> FindImplementations() {
  std::vector<Crc32cImplementation> found;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq")) {
    found.push_back({"vpclmulqdq", Folded<false>, Folded<true>});
  }
#endif
#ifdef PR_CRC_TARGET
  if (HasHardware()) found.push_back({kHardware, Hardware<false>, Hardware<true>});
#endif
  found.push_back({"portable", Portable<false>, Portable<true>});
  return found;
}

const Crc32cImplementation& Best() {
  static const Crc32cImplementation kBest = Crc32cImplementations()[0];
  return kBest;
}

}  // namespace

std::span<const Crc32cImplementation> Crc32cImplementations() {
  static const auto* const kAll = new std::vector(FindImplementations());
  return *kAll;
}

uint32_t Crc32c(Bytes data, uint32_t seed) { return Best().sum(nullptr, data, seed); }

uint32_t CopyWithCrc32c(uint8_t* to, Bytes data, uint32_t seed) { return Best().copy(to, data, seed); }

}  // namespace pagerecord
