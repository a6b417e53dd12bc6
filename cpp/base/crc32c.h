// CRC32C (Castagnoli), by the processor's instruction where it has one. Thread-safe.
#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace pagerecord {

// The checksum of `data`. With the checksum of earlier bytes as `seed`, that of both together.
uint32_t Crc32c(Bytes data, uint32_t seed = 0);

// The same result without special instructions.
uint32_t Crc32cPortable(Bytes data, uint32_t seed = 0);

// What Crc32c runs on: "sse4.2", "armv8" or "portable".
const char* Crc32cImplementation();

}  // namespace pagerecord
