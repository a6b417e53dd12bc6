#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "format/manifest.h"
#include "format/schema.h"
#include "store/shard.h"

namespace pagerecord {

// One commit of one set: its metadata and its files. Shards and lists of groups load on first use and
// stay for the snapshot's life. It takes no lock and writes nothing. Thread-safe.
class Snapshot {
 public:
  // `version` is a commit's number, or 0 for the newest. `files` must outlive the snapshot.
  static std::shared_ptr<const Snapshot> Open(FileSystem& files, const std::string& name,
                                              uint64_t version = 0);

  // The very commit that was opened before, through new handles. Throws kStale if it is no longer there.
  static std::shared_ptr<const Snapshot> Reopen(FileSystem& files, const Location& location, uint64_t version,
                                                const Id& commit);

  Snapshot(FileSystem& files, Location location, uint64_t version);
  ~Snapshot();
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  FileSystem& files() const { return files_; }
  const Location& location() const { return location_; }
  const CommitRecord& record() const { return record_; }
  const Manifest& manifest() const { return manifest_; }
  const Definition& definition() const { return definition_; }
  const Schema& schema() const { return definition_.schema; }
  const std::vector<Statistics>& statistics() const { return statistics_; }
  uint32_t shard_count() const { return location_.identity.shard_count; }

  // Opens and checks it on first use.
  const Shard& shard(uint32_t number) const;

  const std::vector<GroupEntry>& run(size_t number) const;
  const GroupEntry& group(uint64_t number) const;

  // The number and entry of the group that holds a row of this commit.
  std::pair<uint64_t, const GroupEntry*> FindRow(uint64_t row) const;

  // The manifest of this commit or of an earlier one.
  Manifest ReadManifest(const CommitRecord& record) const;

 private:
  void CheckHint(const ShardFile& opened) const;

  FileSystem& files_;
  Location location_;
  uint64_t newest_version_ = 0;
  CommitRecord record_;
  Manifest manifest_;
  Definition definition_;
  std::vector<Statistics> statistics_;
  std::unique_ptr<const Shard> first_shard_;
  // Owned; null until used.
  mutable std::vector<std::atomic<const Shard*>> shards_;
  mutable std::vector<std::atomic<const std::vector<GroupEntry>*>> runs_;
};

}  // namespace pagerecord
