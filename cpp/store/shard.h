#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "format/header.h"
#include "io/file.h"
#include "store/names.h"

namespace pagerecord {

// A data file whose preamble is the expected one and that has a valid record.
struct ShardFile {
  std::unique_ptr<File> file;
  Header header;
  CommitRecord record;  // the newest
};

// Finds a shard under its final or its staged name. Throws kCorruption if it is missing, foreign or
// damaged, but kStale if the reason is that the whole set has been replaced.
ShardFile OpenShardFile(FileSystem& files, const Location& location, uint32_t shard, OpenMode mode);

// The committed bytes of one data file. Thread-safe.
class Shard {
 public:
  // Throws kCorruption if the file is shorter than `size`.
  Shard(ShardFile opened, uint64_t size);

  const std::string& path() const { return file_->path(); }
  const Header& header() const { return header_; }

  // The file's first byte, or null if it is not mapped. Call CheckUnchanged after reading from here.
  const uint8_t* mapped() const { return mapped_; }

  // The range lies within the committed bytes.
  void Read(uint64_t offset, MutableBytes into) const;
  Buffer ReadBlock(const Extent& extent) const;

  bool IsLoaded(uint64_t offset) const { return mapping_ && mapping_->IsLoaded(offset); }
  void StartReading(uint64_t offset, uint64_t size) const;

  // Throws if the mapped file was cut short or written over since it was opened. Cheap.
  void CheckUnchanged() const {
    if (mapped_ != nullptr && (Load<uint64_t>(mapped_ + size_ - 8) != seal_ || mapping_->failed()))
      FailChanged();
  }

 private:
  [[noreturn]] void FailChanged() const;

  std::unique_ptr<File> file_;
  Header header_;
  uint64_t size_;
  std::unique_ptr<Mapping> mapping_;
  const uint8_t* mapped_ = nullptr;
  // The last committed bytes: a checksum and a tag. A cut within the last memory page raises no
  // signal, but it does turn these into zeros.
  uint64_t seal_ = 0;
};

}  // namespace pagerecord
