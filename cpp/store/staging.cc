#include "store/staging.h"

#include <algorithm>
#include <cerrno>

#include "format/index_file.h"

namespace pagerecord {
namespace {

std::unique_ptr<FileLock> Lock(FileSystem& files, const std::string& path, LockMode mode,
                               const std::string& name) {
  auto lock = files.TryLock(path, mode);
  if (!lock)
    Fail(ErrorKind::kLocked, name, ": another writer has this set open; it must commit or abort first");
  return lock;
}

void FinishPending(FileSystem& files, const std::string& stem, const Pending& pending) {
  // Whoever published the note may have died before it reached the disk.
  files.SyncFolderOf(stem);
  const Location fresh{stem, pending.fresh};
  for (uint32_t shard = 0; shard < pending.fresh.shard_count; ++shard) {
    const std::string staged = StagedShardName(stem, shard);
    if (ProbePreamble(files, staged) == fresh.PreambleOf(shard)) files.Rename(staged, fresh.ShardName(shard));
  }
  for (const SetIdentity& identity : pending.replaced) {
    for (uint32_t shard = 0; shard < identity.shard_count; ++shard) {
      const std::string name = Location{stem, identity}.ShardName(shard);
      const auto preamble = ProbePreamble(files, name);
      if (!preamble || preamble->set != identity.set) continue;
      files.Remove(IndexName(name));
      files.Remove(name);
    }
  }
  files.SyncFolderOf(stem);
  files.Remove(PendingName(stem));
}

}  // namespace

std::unique_ptr<FileLock> LockStem(FileSystem& files, const std::string& stem) {
  try {
    return Lock(files, LockName(stem), LockMode::kTransient, stem);
  } catch (const Error& error) {
    if (error.code() == ENOENT) FailStorage(ENOENT, stem, ": its folder does not exist; create that first");
    throw;
  }
}

std::unique_ptr<FileLock> LockShard(FileSystem& files, const std::string& path) {
  return Lock(files, path, LockMode::kExisting, path);
}

void Recover(FileSystem& files, const std::string& stem) {
  if (const auto pending = ReadPending(files, stem)) FinishPending(files, stem, *pending);
  files.Remove(StagedName(PendingName(stem)));
  // They are made in rising order and removed in falling order, so those left start at 0.
  uint32_t count = 0;
  while (count < kMaxShards && files.Exists(StagedShardName(stem, count))) ++count;
  while (count > 0) files.Remove(StagedShardName(stem, --count));
}

std::vector<SetIdentity> ClaimNames(FileSystem& files, const Location& fresh, bool overwrite) {
  const auto require_overwrite = [&](const std::string& name) {
    if (overwrite) return;
    FailStorage(EEXIST, name,
                " exists; pass overwrite=True to replace it, or use open_for_append to add to a set");
  };
  std::vector<SetIdentity> replaced = SetsAtStem(files, fresh.stem);
  if (!replaced.empty()) require_overwrite(Location{fresh.stem, replaced[0]}.ShardName(0));
  for (uint32_t shard = 0; shard < fresh.identity.shard_count; ++shard) {
    const std::string name = fresh.ShardName(shard);
    const bool exists = files.Exists(name);
    if (exists && !files.Open(name, OpenMode::kRead)) FailStorage(EEXIST, name, " exists and is not a file");
    if (const auto preamble = ProbePreamble(files, name)) {
      if (StemOf(name, *preamble) != fresh.stem) {
        FailStorage(EEXIST, name, " is shard ", preamble->shard, " of another set, ",
                    StemOf(name, *preamble).value_or("under a wrong name"), "; choose another name");
      }
      // What is left of a set that has lost its shard 0.
      const SetIdentity identity{preamble->set, preamble->shard_count};
      if (std::ranges::find(replaced, identity) == replaced.end()) replaced.push_back(identity);
    }
    if (exists) require_overwrite(name);
    const auto index = files.Open(IndexName(name), OpenMode::kRead);
    if (!index) continue;
    const Buffer start = ReadStart(*index, kIndexSignatureSize);
    if (HasDataMagic(start.bytes()) || (!exists && start.size() > 0 && !HasIndexSignature(start.bytes()))) {
      FailStorage(EEXIST, index->path(),
                  " exists and is not a PageRecord index; move it, or choose another name");
    }
  }
  return replaced;
}

void PublishPending(FileSystem& files, const std::string& stem, const Pending& pending) {
  const std::string name = PendingName(stem);
  const auto file = files.Open(StagedName(name), OpenMode::kCreate);
  file->Write(0, EncodePending(pending).bytes());
  file->Sync();
  // The shards' names must be on disk before the note that points to them.
  files.SyncFolderOf(stem);
  files.Rename(StagedName(name), name);
}

}  // namespace pagerecord
