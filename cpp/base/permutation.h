#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace pagerecord {

// Scrambles 64 bits, one to one (the SplitMix64 finalizer).
constexpr uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

// A pseudo-random order of 0 ... size - 1 that needs no table: a Feistel network over a rectangle just
// larger than `size`, applied again while the result lies outside. Saved training runs depend on the
// exact order, so it must never change. Immutable.
class Permutation {
 public:
  // `size` is below 2^63.
  Permutation(uint64_t size, uint64_t key);

  // Replaces each position, which must be below `size`, by the element at that position.
  void Apply(std::span<uint64_t> positions) const;

 private:
  static constexpr size_t kRounds = 6;

  template <size_t kLanes>
  void Encipher(uint64_t* values) const;

  uint64_t size_;
  int low_bits_;
  uint64_t high_size_;
  std::array<uint64_t, kRounds> keys_{};
};

}  // namespace pagerecord
