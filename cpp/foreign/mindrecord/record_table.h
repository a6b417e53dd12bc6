#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "foreign/mindrecord/record_group.h"
#include "foreign/mindrecord/set_files.h"
#include "store/table.h"

namespace pagerecord::mindrecord {

struct ReadOptions {
  bool alone = false;       // only the file that is named, not its whole set
  bool as_written = false;  // scalar fields as in Widened
};

// The rows of a MindRecord set, shard by shard.
class RecordTable final : public SetTable {
 public:
  static std::shared_ptr<const RecordTable> Open(FileSystem& files, const std::string& name,
                                                 ReadOptions options);
  // The same rows, also after an append. Throws kStale if they are no longer there.
  static std::shared_ptr<const RecordTable> Reopen(FileSystem& files, const Address& address,
                                                   bool as_written);

  // Throws kCorruption if a file is shorter than its header says.
  RecordTable(SetFiles opened, ReadOptions options);

  const Schema& schema() const override { return shape_.schema; }
  uint64_t rows() const override { return rows_; }
  std::span<const Statistics> statistics() const override { return {}; }
  uint64_t BytesOf(size_t field) const override;
  void Locate(const Rows& rows, Cell* cells, Pins& pins) const override;

  const Definition& definition() const override { return set_.definition; }
  Address address() const override;
  std::vector<ShardFacts> shards() const override;
  std::vector<uint64_t> RowRuns() const override;
  void ExpectWholeRead() const override {
    for (const Shard& shard : shards_) shard.file->ExpectWholeRead();
  }

  struct Shard {
    std::string path;
    std::unique_ptr<DataFile> file;
    PageList pages;
    uint64_t first_row;
  };
  const SetHeader& header() const { return set_; }
  const std::vector<Shard>& files() const { return shards_; }

 private:
  struct Entry {
    uint64_t first_row;
    std::unique_ptr<const RecordGroup> group;
  };

  Id Fingerprint() const;

  ReadOptions options_;
  SetHeader set_;
  RecordShape shape_;
  std::vector<Shard> shards_;
  std::vector<Entry> groups_;  // those with rows
  uint64_t rows_ = 0;
  uint64_t raw_bytes_ = 0;
  uint64_t blob_bytes_ = 0;
  Id fingerprint_{};
};

}  // namespace pagerecord::mindrecord
