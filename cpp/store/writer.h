#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/fork.h"
#include "store/group_appender.h"
#include "store/snapshot.h"

namespace pagerecord {

// Adds rows to one set, and holds its lock until it is destroyed. Destroying it drops what is not
// committed. One thread at a time, and only in the process that made it: a child of fork() must neither
// use nor destroy it (see in_own_process).
//
// A failed write or sync ends the writer: from then on every call throws kUsage. The set is left at its
// last commit, or at the new one if the failure came after the commit point.
class Writer {
 public:
  // `files` must outlive the writer. Nothing at `stem` changes before the first Commit.
  static std::unique_ptr<Writer> Create(FileSystem& files, const std::string& stem, uint32_t shard_count,
                                        bool overwrite);
  // `name` is any shard's, or the stem.
  static std::unique_ptr<Writer> Append(FileSystem& files, const std::string& name);

  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  bool in_own_process() const { return generation_ == ProcessGeneration(); }
  bool failed() const { return failed_; }
  const Location& location() const { return location_; }
  const Definition& definition() const { return definition_; }

  // The schema cannot change once it is set; the rest can, and takes effect with the next commit.
  void Define(const Definition& definition);

  // To add a row, give the builder a value for each field and call EndRow. If that returns true, call
  // Flush, which may wait for the disk, and ask for the builder again.
  GroupBuilder& builder();
  bool EndRow() {
    appender_->builder().EndRow();
    return appender_->full();
  }
  void Flush();

  // Rollback drops the rows since the last Mark or Commit, an unfinished one too.
  void Mark();
  void Rollback();

  // Returns once all rows are on disk, and visible. With nothing to add to an existing set it writes
  // nothing. The writer stays usable. Returns, in order, the shards that have grown, or all of them if the
  // definition has changed.
  std::vector<uint32_t> Commit();

  // The last commit, which there must be.
  std::shared_ptr<const Snapshot> OpenSnapshot() const;

 private:
  Writer(FileSystem& files, const std::string& stem);

  template <typename Action>
  void EndOnFailure(const Action& action);
  void RequireUsable() const;
  void OpenForUpdate(const Snapshot& snapshot);
  void CutUncommittedTails();
  CommitRecord WriteManifest(Manifest& manifest);
  void CommitNewSet(const CommitRecord& record);
  void CommitAppend(const CommitRecord& record, const std::vector<uint32_t>& changed);
  void WriteRecord(uint32_t shard, size_t slot, const CommitRecord& record);

  FileSystem& files_;
  uint64_t generation_ = ProcessGeneration();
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
  bool failed_ = false;
  // False while a record on disk may point past `manifest_`, and until the shards have been checked.
  bool may_discard_ = false;
};

}  // namespace pagerecord
