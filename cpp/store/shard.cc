#include "store/shard.h"

#include <utility>

namespace pagerecord {
namespace {

// Empty unless the file is the wanted shard, in which case its header must be in order.
std::optional<ShardFile> TryOpen(FileSystem& files, const std::string& path, const Preamble& wanted,
                                 OpenMode mode) {
  auto file = files.Open(path, mode);
  if (!file) return std::nullopt;
  // A read that overlaps a commit can catch both records in mid-write. A second one will not.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Buffer start = ReadStart(*file, kHeaderSize);
    try {
      if (DecodePreamble(start.bytes(), path) != wanted) return std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
    const Header header = DecodeHeader(start.bytes(), path);
    if (const auto record = header.Newest()) return ShardFile{std::move(file), header, *record};
  }
  Fail(ErrorKind::kCorruption, path, ": checksum mismatch in both commit records");
}

bool WasReplaced(FileSystem& files, const Location& location) {
  if (const auto pending = ReadPending(files, location.stem)) return pending->fresh != location.identity;
  return ProbePreamble(files, location.ShardName(0)) != location.PreambleOf(0);
}

[[noreturn]] void FailTruncated(const std::string& path, uint64_t size, uint64_t committed) {
  Fail(ErrorKind::kCorruption, path, ": the file has ", size, " bytes, but ", committed,
       " were committed; it is truncated, or a stale copy");
}

}  // namespace

ShardFile OpenShardFile(FileSystem& files, const Location& location, uint32_t shard, OpenMode mode) {
  const std::string path = location.ShardName(shard);
  // The final name comes again last, for a rename that happens between the first two.
  for (const std::string& name : {path, StagedShardName(location.stem, shard), path}) {
    if (auto opened = TryOpen(files, name, location.PreambleOf(shard), mode)) return std::move(*opened);
  }
  if (shard != 0 && WasReplaced(files, location)) {
    Fail(ErrorKind::kStale, path,
         ": the set was replaced, moved or removed after it was opened; open it again");
  }
  const auto file = files.Open(path, OpenMode::kRead);
  if (!file)
    Fail(ErrorKind::kCorruption, path, ": shard ", shard, " of ", location.identity.shard_count,
         " is missing");
  const Preamble found = DecodePreamble(ReadStart(*file, kPreambleSize).bytes(), path);
  if (found.set != location.identity.set) {
    Fail(ErrorKind::kCorruption, path, ": foreign shard: it belongs to set ", ToHex(found.set),
         ", not to set ", ToHex(location.identity.set), " as ",
         shard == 0 ? "the file that was named" : location.ShardName(0), " does");
  }
  Fail(ErrorKind::kCorruption, path, ": this is shard ", found.shard, ", not shard ", shard,
       "; files were swapped");
}

Shard::Shard(ShardFile opened, uint64_t size)
    : file_(std::move(opened.file)), header_(opened.header), size_(size) {
  if (const uint64_t actual = file_->Size(); actual < size) FailTruncated(path(), actual, size);
  if (size <= kHeaderSize) return;
  Read(size - 8, {reinterpret_cast<uint8_t*>(&seal_), 8});
  mapping_ = file_->Map(size);
  if (mapping_) mapped_ = mapping_->bytes().data();
}

void Shard::Read(uint64_t offset, MutableBytes into) const {
  try {
    if (file_->Read(offset, into) == into.size()) return;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kStale || mapped_ == nullptr) throw;
    // The name is gone, but the mapping still holds the file.
    std::memcpy(into.data(), mapped_ + offset, into.size());
    return;
  }
  FailChanged();
}

Buffer Shard::ReadBlock(const Extent& extent) const {
  Buffer block(extent.size);
  Read(extent.offset, block.mutable_bytes());
  return block;
}

void Shard::StartReading(uint64_t offset, uint64_t size) const {
  try {
    file_->StartReading(offset, size);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a hint; the read itself reports what is wrong
  }
}

void Shard::FailChanged() const {
  const Buffer start = ReadStart(*file_, kPreambleSize);
  const bool same_set =
      start.size() < kPreambleSize || Load<Id>(start.data() + kSetIdOffset) == header_.preamble.set;
  if (const uint64_t actual = file_->Size(); same_set && actual < size_) FailTruncated(path(), actual, size_);
  uint64_t seal = 0;
  file_->Read(size_ - 8, {reinterpret_cast<uint8_t*>(&seal), 8});
  if (same_set && seal == seal_) {
    Fail(ErrorKind::kCorruption, path(),
         ": a part of the file could not be read: it was cut short for a time, ",
         "or the disk failed; open the set again");
  }
  Fail(ErrorKind::kStale, path(), ": the file was written over after the set was opened; open it again");
}

}  // namespace pagerecord
