// CRC32C (Castagnoli), by the quickest instructions that the processor has. Thread-safe.
#pragma once

#include <cstdint>
#include <span>

#include "base/bytes.h"

namespace pagerecord {

// The checksum of `data`. With the checksum of earlier bytes as `seed`, that of both together.
uint32_t Crc32c(Bytes data, uint32_t seed = 0);

// Copies `data` and gives the checksum of the very bytes that it has stored, in one pass.
uint32_t CopyWithCrc32c(uint8_t* to, Bytes data, uint32_t seed = 0);

struct Crc32cImplementation {
  const char* name;
  uint32_t (*sum)(uint8_t* unused, Bytes data, uint32_t seed);
  uint32_t (*copy)(uint8_t* to, Bytes data, uint32_t seed);
};

// All that can run here. The functions above use the first.
std::span<const Crc32cImplementation> Crc32cImplementations();

}  // namespace pagerecord
