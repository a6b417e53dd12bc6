// The primitives of which all metadata is made: little-endian numbers, strings and sealed blocks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/id.h"

namespace pagerecord {

// Where a sealed block lies in its file, and the checksum that it must have.
struct Extent {
  uint64_t offset = 0;
  uint32_t size = 0;  // of the whole block; 0 for none
  uint32_t crc = 0;

  uint64_t end() const { return offset + size; }
  bool operator==(const Extent&) const = default;
};

// Appends to a buffer that outlives it.
class Encoder {
 public:
  explicit Encoder(Buffer& out) : out_(out), start_(out.size()) {}

  void U8(uint8_t value) { out_.Put(value); }
  void U32(uint32_t value) { out_.Put(value); }
  void U64(uint64_t value) { out_.Put(value); }
  void Raw(Bytes bytes) { out_.Append(bytes); }
  void Varint(uint64_t value);
  void String(std::string_view text);
  void Reference(const Extent& extent);

  // Ends all that this encoder wrote as a block:  | payload | CRC32C of the payload | 4-byte tag |
  // `origin` is the place in the file of the buffer's first byte.
  Extent Seal(std::string_view tag, uint64_t origin);

 private:
  Buffer& out_;
  size_t start_;
};

// Reads bytes that outlive it, never past their end. What does not parse is a kCorruption error.
class Decoder {
 public:
  // `path` and `what` name the bytes in errors, and must outlive the decoder too.
  Decoder(Bytes bytes, std::string_view path, std::string_view what)
      : rest_(bytes), path_(path), what_(what) {}

  // Checks a sealed block against its extent and tag, and reads its payload.
  static Decoder Unseal(Bytes block, const Extent& extent, std::string_view tag, std::string_view path,
                        std::string_view what);

  // The same for a file that is one block. Nothing refers to it, so it vouches for itself.
  static Decoder UnsealFile(Bytes file, std::string_view tag, std::string_view path, std::string_view what);

  uint8_t U8() { return Raw(1)[0]; }
  uint32_t U32() { return Load<uint32_t>(Raw(4).data()); }
  uint64_t U64() { return Load<uint64_t>(Raw(8).data()); }
  uint64_t Varint();
  std::string_view String() { return AsText(Raw(Varint())); }
  Id Identifier() { return Load<Id>(Raw(sizeof(Id)).data()); }
  Extent Reference();

  Bytes Raw(uint64_t size) {
    Require(size <= rest_.size(), "it ends too early");
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  // A number of items that follow, each of at least `item_size` bytes. Safe to allocate for.
  size_t Count(size_t item_size);

  size_t remaining() const { return rest_.size(); }
  std::string_view path() const { return path_; }

  void Require(bool holds, const char* fault) const {
    if (!holds) Fail(ErrorKind::kCorruption, path_, ": invalid ", what_, ": ", fault);
  }
  void RequireEnd() const { Require(rest_.empty(), "bytes are left over"); }

  // For a version, flag, type or encoding that a later release may have introduced.
  [[noreturn]] void FailUnknown(const char* kind, uint64_t number) const;

 private:
  Bytes rest_;
  std::string_view path_;
  std::string_view what_;
};

// The checksum and the tag.
constexpr size_t kSealSize = 8;

}  // namespace pagerecord
