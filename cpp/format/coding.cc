#include "format/coding.h"

#include "base/crc32c.h"

namespace pagerecord {

void Encoder::Varint(uint64_t value) {
  for (; value >= 128; value >>= 7) U8(static_cast<uint8_t>(value | 128));
  U8(static_cast<uint8_t>(value));
}

void Encoder::String(std::string_view text) {
  Varint(text.size());
  Raw(AsBytes(text));
}

void Encoder::Reference(const Extent& extent) {
  U64(extent.offset);
  U32(extent.size);
  U32(extent.crc);
}

Extent Encoder::Seal(std::string_view tag, uint64_t origin) {
  const uint32_t crc = Crc32c(out_.bytes().subspan(start_));
  U32(crc);
  Raw(AsBytes(tag));
  const size_t size = out_.size() - start_;
  if (size > UINT32_MAX) Fail(ErrorKind::kUsage, "a block of metadata (", tag, ") would exceed 4 GiB");
  return {origin + start_, static_cast<uint32_t>(size), crc};
}

Decoder Decoder::Unseal(Bytes block, const Extent& extent, std::string_view tag, std::string_view path,
                        std::string_view what) {
  if (block.size() >= kSealSize) {
    const Bytes payload = block.first(block.size() - kSealSize);
    const uint32_t crc = Crc32c(payload);
    if (Load<uint32_t>(&block[payload.size()]) == crc && AsText(block.last(4)) == tag) {
      if (crc == extent.crc) return {payload, path, what};
      Fail(ErrorKind::kCorruption, path, ": the ", what, " at byte ", extent.offset,
           " is not the one that was committed; the file comes from another copy of the set");
    }
  }
  Fail(ErrorKind::kCorruption, path, ": checksum mismatch in the ", what, " at byte ", extent.offset);
}

Decoder Decoder::UnsealFile(Bytes file, std::string_view tag, std::string_view path, std::string_view what) {
  Extent extent;
  if (file.size() >= kSealSize) extent.crc = Load<uint32_t>(file.last(kSealSize).data());
  return Unseal(file, extent, tag, path, what);
}

uint64_t Decoder::Varint() {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    Require(shift < 64, "a number is too long");
    const uint8_t byte = U8();
    value |= uint64_t{byte & 127U} << shift;
    if (byte < 128) return value;
  }
}

Extent Decoder::Reference() {
  Extent extent;
  extent.offset = U64();
  extent.size = U32();
  extent.crc = U32();
  Require(extent.offset <= INT64_MAX, "an offset is out of range");
  return extent;
}

size_t Decoder::Count(size_t item_size) {
  const uint64_t count = Varint();
  Require(count <= rest_.size() / item_size, "it counts more items than it holds");
  return count;
}

void Decoder::FailUnknown(const char* kind, uint64_t number) const {
  Fail(ErrorKind::kCorruption, path_, ": unknown ", kind, " ", number,
       "; a later release of PageRecord wrote this file, so upgrade to read it");
}

}  // namespace pagerecord
