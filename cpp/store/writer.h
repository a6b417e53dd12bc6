#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "store/group_appender.h"
#include "store/set_writer.h"
#include "store/snapshot.h"

namespace pagerecord {

// The writer of our own format.
class Writer final : public SetWriter {
 public:
  // `files` must outlive the writer. Nothing at `stem` changes before the first Commit.
  static std::unique_ptr<Writer> Create(FileSystem& files, const std::string& stem, uint32_t shard_count,
                                        bool overwrite);
  // `name` is any shard's, or the stem.
  static std::unique_ptr<Writer> Append(FileSystem& files, const std::string& name);

  ~Writer() override;

  const Location& location() const { return location_; }
  const Definition& definition() const override { return definition_; }
  void Define(const Definition& definition) override;

  GroupBuilder& builder() override;
  bool EndRow() override {
    appender_->builder().EndRow();
    return appender_->full();
  }
  void Flush() override;
  void Mark() override;
  void Rollback() override;

  // All shards count as changed if the definition has.
  std::vector<uint32_t> Commit() override;

  // The last commit, which there must be.
  std::shared_ptr<const Snapshot> OpenSnapshot() const;

 private:
  Writer(FileSystem& files, const std::string& stem);

  void OpenForUpdate(const Snapshot& snapshot);
  void CutUncommittedTails();
  CommitRecord WriteManifest(Manifest& manifest);
  void CommitNewSet(const CommitRecord& record);
  void CommitAppend(const CommitRecord& record, const std::vector<uint32_t>& changed);
  void WriteRecord(uint32_t shard, size_t slot, const CommitRecord& record);

  FileSystem& files_;
  std::unique_ptr<FileLock> stem_lock_;
  std::unique_ptr<FileLock> shard_lock_;
  Location location_;
  bool overwrite_ = false;
  std::vector<std::unique_ptr<File>> shards_;
  Definition definition_;
  bool definition_changed_ = false;
  CommitRecord record_;  // the last commit; version 0 before the first
  Manifest manifest_;
  std::unique_ptr<GroupAppender> appender_;  // null until there is a schema
  // False while a record on disk may point past `manifest_`, and until the shards have been checked.
  bool may_discard_ = false;
};

}  // namespace pagerecord
