#include "foreign/mindrecord/record_table.h"

#include <cerrno>
#include <stdexcept>

#include "base/crc32c.h"
#include "base/permutation.h"
#include "base/search.h"
#include "io/guarded_mapping.h"

namespace pagerecord::mindrecord {
namespace {

// The places of this many rows take 64 MiB. A larger set keeps every second, fourth, ... of them.
constexpr uint64_t kMostMarks = uint64_t{1} << 23;
constexpr uint32_t kSampleSize = 4096;

// An append adds rows to a shard's last group, and groups after it. This takes them off again.
bool CutBack(PageList& pages, Decoder& in) {
  const uint64_t groups = in.Varint();
  if (groups > pages.groups.size()) return false;
  pages.groups.resize(groups);
  if (groups == 0) return true;
  GroupPages& last = pages.groups.back();
  for (uint32_t* now : {&last.rows, &last.blob.size, &last.raw.size}) {
    const uint32_t then = in.U32();
    if (then > *now) return false;
    *now = then;
  }
  return true;
}

}  // namespace

std::shared_ptr<const RecordTable> RecordTable::Open(FileSystem& files, const std::string& name,
                                                     ReadOptions options) {
  return std::make_shared<RecordTable>(OpenFiles(files, name, options.alone, OpenMode::kRead), options);
}

std::shared_ptr<const RecordTable> RecordTable::Reopen(FileSystem& files, const Address& address,
                                                       bool as_written) {
  Decoder in(AsBytes(address.identity), address.name, "address");
  ReadOptions options;
  options.alone = in.U8() != 0;
  options.as_written = in.U8() != 0 || as_written;
  if (mindrecord::Locate(files, address.name)) {
    SetFiles opened = OpenFiles(files, address.name, options.alone, OpenMode::kRead);
    bool same = opened.shards.size() == address.shard_count;
    for (SetFiles::Shard& shard : opened.shards) same = same && CutBack(shard.pages, in);
    if (same) {
      auto table = std::make_shared<RecordTable>(std::move(opened), options);
      if (table->fingerprint_ == address.commit) return table;
    }
  }
  Fail(ErrorKind::kStale, address.name, ": the set was replaced, moved or removed after it was opened");
}

RecordTable::RecordTable(SetFiles opened, ReadOptions options)
    : options_(options),
      set_(std::move(opened.set)),
      shape_(options.as_written ? Widened(set_.definition.schema, true) : set_.definition.schema,
             set_.packed) {
  for (SetFiles::Shard& shard : opened.shards) {
    const uint64_t end = shard.pages.End(set_);
    auto file = std::make_unique<DataFile>(std::move(shard.file), end, true);
    shards_.push_back({shard.path, std::move(file), std::move(shard.pages), rows_});
    rows_ += shards_.back().pages.rows();
  }
  const auto shift = static_cast<int>(std::bit_width(std::min<uint64_t>(rows_ / kMostMarks, 1 << 20)));
  for (const Shard& shard : shards_) {
    for (const GroupPages& pages : shard.pages.groups) {
      if (pages.rows == 0) continue;
      const uint64_t first = shard.first_row + pages.first_row;
      groups_.push_back(
          {first, std::make_unique<RecordGroup>(shape_, set_, *shard.file, pages, first, shift)});
      raw_bytes_ += pages.raw.size;
      blob_bytes_ += pages.blob.size;
    }
  }
  fingerprint_ = Fingerprint();
}

// The format has no commit id. In its place: the fields, the size of each group, and the first and last
// bytes of each shard's records. None of it changes when a set is moved, or when MindSpore moves a group.
Id RecordTable::Fingerprint() const {
  std::array<uint64_t, 2> state{1, 2};
  const auto add = [&](uint64_t value) { state = {Mix(state[1] + value), Mix(state[0] ^ value) + state[1]}; };
  for (const Field& field : set_.definition.schema) {
    add(Crc32c(AsBytes(field.name()), static_cast<uint32_t>(field.type())));
    for (const int64_t size : field.shape()) add(static_cast<uint64_t>(size));
  }
  Buffer sample;
  for (const Shard& shard : shards_) {
    add(shard.pages.rows());
    for (const GroupPages& group : shard.pages.groups) add(uint64_t{group.blob.size} << 32 | group.raw.size);
    if (shard.pages.groups.empty()) continue;
    for (const auto side : {&GroupPages::raw, &GroupPages::blob}) {
      for (const bool last : {false, true}) {
        const Stretch& part = (last ? shard.pages.groups.back() : shard.pages.groups.front()).*side;
        if ((last ? shard.pages.groups.back() : shard.pages.groups.front()).rows == 0) continue;
        sample.Resize(std::min(part.size, kSampleSize));
        shard.file->Read(set_.PageOffset(part.page) + (last ? part.end() - sample.size() : part.offset),
                         sample.mutable_bytes());
        add(Crc32c(sample.bytes()));
      }
    }
  }
  return std::bit_cast<Id>(state);
}

Address RecordTable::address() const {
  Buffer identity;
  Encoder to(identity);
  to.U8(options_.alone ? 1 : 0);
  to.U8(options_.as_written ? 1 : 0);
  for (const Shard& shard : shards_) {
    to.Varint(shard.pages.groups.size());
    if (shard.pages.groups.empty()) continue;
    const GroupPages& last = shard.pages.groups.back();
    for (const uint32_t size : {last.rows, last.blob.size, last.raw.size}) to.U32(size);
  }
  return {Format::kMindRecord,
          shards_[0].path,
          std::string(AsText(identity.bytes())),
          static_cast<uint32_t>(shards_.size()),
          0,
          fingerprint_};
}

std::vector<SetTable::ShardFacts> RecordTable::shards() const {
  std::vector<ShardFacts> facts;
  facts.reserve(shards_.size());
  for (const Shard& shard : shards_) {
    // Without the gaps between pages, which take no room on disk.
    uint64_t bytes = 0;
    for (const GroupPages& group : shard.pages.groups) bytes += uint64_t{group.blob.size} + group.raw.size;
    facts.push_back({shard.path, bytes});
  }
  return facts;
}

std::vector<uint64_t> RecordTable::RowRuns() const {
  std::vector<uint64_t> runs;
  runs.reserve(shards_.size());
  for (const Shard& shard : shards_) runs.push_back(shard.pages.rows());
  return runs;
}

uint64_t RecordTable::BytesOf(size_t field) const {
  const Field& type = shape_.schema.at(field);
  if (type.fixed_size() != 0) return rows_ * type.fixed_size();
  if (type.layout() == Layout::kText) return raw_bytes_ / shape_.scalars.size();
  return blob_bytes_ / shape_.blobs.size() * (shape_.IsPacked(field) ? type.width() / 2 : 1);
}

void RecordTable::Locate(const Rows& rows, Cell* cells, Pins& pins) const {
  KeepMappingsGuarded();
  const DataFile* pinned = nullptr;
  for (uint64_t i = 0; i < rows.count; ++i) {
    const uint64_t row = rows[i];
    if (row >= rows_) throw std::out_of_range(Concat("there is no row ", static_cast<int64_t>(row)));
    const Entry& entry = groups_[LastAtOrBefore(groups_, &Entry::first_row, row)];
    cells[i] = {entry.group.get(), static_cast<uint32_t>(row - entry.first_row)};
    // Groups live as long as the table, so a pin owns nothing. It has the file checked after the read.
    if (&entry.group->file() != pinned) pins.emplace_back(std::shared_ptr<void>(), entry.group.get());
    pinned = &entry.group->file();
  }
}

}  // namespace pagerecord::mindrecord
