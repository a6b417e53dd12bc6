#include "foreign/mindrecord/claims.h"

#include <cerrno>
#include <set>

#include "store/staging.h"

namespace pagerecord::mindrecord {
namespace {

// Enough to tell whether another program has written the file since.
constexpr size_t kRememberedBytes = 4096;

[[noreturn]] void FailAnother(const std::string& path, const std::string& stem) {
  FailStorage(EEXIST, path, " is a shard of another set, ", stem, "; choose another name");
}

Journal::Entry Remember(FileSystem& files, const std::string& path) {
  const auto file = files.Open(path, OpenMode::kRead);
  if (!file && files.Exists(path)) FailStorage(EEXIST, path, " exists and is not a file");
  return {BaseName(path), file ? std::string(AsText(ReadStart(*file, kRememberedBytes).bytes())) : "", ""};
}

// Empty unless it is a readable data file in this format.
std::optional<Names> ProbeNames(FileSystem& files, const std::string& path) {
  try {
    return IsDataFile(files, path) ? std::optional(NamesOf(files, path)) : std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorruption) throw;
    return std::nullopt;
  }
}

}  // namespace

std::set<std::string> FilesAtStem(FileSystem& files, const std::string& stem) {
  std::set<std::string> paths;
  for (const Names& set : mindrecord::SetsAtStem(files, stem)) {
    for (const std::string& path : set.paths) {
      if (const auto names = ProbeNames(files, path); names && names->paths == set.paths) paths.insert(path);
    }
  }
  return paths;
}

// A file that is a set by itself may be one of those that MindSpore's parallel writer makes for this stem.
void RefuseShardOfAnother(FileSystem& files, const std::string& path, const std::string& stem) {
  const auto names = ProbeNames(files, path);
  if (names && names->paths.size() > 1 && names->stem != stem) FailAnother(path, names->stem);
}

Journal ClaimNames(FileSystem& files, const Names& fresh, bool overwrite) {
  Journal journal{.id = RandomId(), .staged = true, .shards = {}, .removed = {}};
  std::set<std::string> old = FilesAtStem(files, fresh.stem);
  for (const SetIdentity& identity : pagerecord::SetsAtStem(files, fresh.stem)) {
    const Location ours{fresh.stem, identity};
    for (uint32_t shard = 0; shard < identity.shard_count; ++shard) {
      if (ProbePreamble(files, ours.ShardName(shard)) == ours.PreambleOf(shard))
        old.insert(ours.ShardName(shard));
    }
  }
  if (!old.empty()) RequireOverwrite(*old.begin(), overwrite);
  for (const std::string& path : fresh.paths) {
    if (const auto preamble = ProbePreamble(files, path); preamble && StemOf(path, *preamble) != fresh.stem) {
      FailAnother(path, StemOf(path, *preamble).value_or("under a wrong name"));
    }
    if (old.erase(path) == 0) RefuseShardOfAnother(files, path, fresh.stem);
    if (ProbePreamble(files, IndexName(path)) || ProbeNames(files, IndexName(path))) {
      FailStorage(EEXIST, IndexName(path), " is a data file of another set; move it, or choose another name");
    }
    for (const std::string& name : {path, IndexName(path)}) {
      if (files.Exists(name)) RequireOverwrite(name, overwrite);
    }
    Remember(files, IndexName(path));
    journal.shards.push_back(Remember(files, path));
  }
  for (const std::string& path : old) journal.removed.push_back(Remember(files, path));
  return journal;
}

}  // namespace pagerecord::mindrecord
