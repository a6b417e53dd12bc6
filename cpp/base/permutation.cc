#include "base/permutation.h"

#include <algorithm>
#include <bit>

namespace pagerecord {
namespace {

constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;
// A network over fewer values than this a side favours some orders.
constexpr int kMinBits = 4;

// 32 pseudo-random bits.
uint64_t Round(uint64_t half, uint64_t key) {
  uint64_t x = (half + key) * kGolden;
  x ^= x >> 32;
  return (x * 0xD6E8FEB86659FD93) >> 32;
}

}  // namespace

Permutation::Permutation(uint64_t size, uint64_t key)
    : size_(size),
      low_bits_(std::max(kMinBits, static_cast<int>(std::bit_width(size)) / 2)),
      high_size_(std::max(uint64_t{1} << kMinBits, (size >> low_bits_) + 1)) {
  for (size_t round = 0; round < kRounds; ++round) keys_[round] = Mix(Mix(key) + kGolden * (round + 1));
}

// Several values go through each round together, since one alone waits on its multiplications.
template <size_t kLanes>
void Permutation::Encipher(uint64_t* values) const {
  const uint64_t low_mask = (uint64_t{1} << low_bits_) - 1;
  std::array<uint64_t, kLanes> high{};
  std::array<uint64_t, kLanes> low{};
  for (size_t i = 0; i < kLanes; ++i) {
    high[i] = values[i] >> low_bits_;
    low[i] = values[i] & low_mask;
  }
  for (size_t round = 0; round < kRounds; round += 2) {
    for (size_t i = 0; i < kLanes; ++i) {
      const uint64_t sum = high[i] + ((Round(low[i], keys_[round]) * high_size_) >> 32);
      high[i] = std::min(sum, sum - high_size_);
    }
    for (size_t i = 0; i < kLanes; ++i) low[i] = (low[i] + Round(high[i], keys_[round + 1])) & low_mask;
  }
  for (size_t i = 0; i < kLanes; ++i) values[i] = (high[i] << low_bits_) | low[i];
}

void Permutation::Apply(std::span<uint64_t> positions) const {
  size_t i = 0;
  for (; i + 4 <= positions.size(); i += 4) Encipher<4>(&positions[i]);
  for (; i < positions.size(); ++i) Encipher<1>(&positions[i]);
  for (uint64_t& value : positions) {
    while (value >= size_) Encipher<1>(&value);
  }
}

}  // namespace pagerecord
