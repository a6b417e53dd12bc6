// The names of a set's files, and the way from a name that a user gives to a set.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/header.h"
#include "format/pending.h"
#include "io/file.h"

namespace pagerecord {

struct Location {
  std::string stem;
  SetIdentity identity;

  // The stem alone for one shard; else with the number, as wide as the last shard's.
  std::string ShardName(uint32_t shard) const;
  Preamble PreambleOf(uint32_t shard) const { return {identity.set, shard, identity.shard_count}; }
  bool operator==(const Location&) const = default;
};

inline std::string IndexName(const std::string& shard_name) { return shard_name + ".db"; }
inline std::string LockName(const std::string& stem) { return stem + ".lock"; }
inline std::string PendingName(const std::string& stem) { return stem + ".pending"; }
// The same as PendingName, for a set in MindRecord's format.
inline std::string JournalName(const std::string& stem) { return stem + ".mr-pending"; }
// Where a file is written before it is renamed to `name`.
inline std::string StagedName(const std::string& name) { return name + ".staged"; }
inline std::string StagedShardName(const std::string& stem, uint32_t shard) {
  return stem + "." + std::to_string(shard) + ".staged";
}

// The first `size` bytes of a file, or all of a shorter one.
Buffer ReadStart(File& file, size_t size);

// Empty if the file is missing or has no valid preamble.
std::optional<Preamble> ProbePreamble(FileSystem& files, const std::string& path);

// The stem of the data file `path`. Empty if the name does not end with the shard's number.
std::optional<std::string> StemOf(const std::string& path, const Preamble& preamble);

std::optional<Pending> ReadPending(FileSystem& files, const std::string& stem);

// The sets whose shard 0 has its final name under this stem. There are several only if they were put
// side by side by hand.
std::vector<SetIdentity> SetsAtStem(FileSystem& files, const std::string& stem);

// `name` is any shard's name, or else a stem. Throws kStorage (ENOENT) if there is no such set.
Location Locate(FileSystem& files, const std::string& name);

}  // namespace pagerecord
