// How a commit to a MindRecord set becomes one step, although each shard's header is rewritten in place.
//
// Rows, new shards and .db files are written where no reader looks, and synced. Then `<stem>.mr-pending`,
// which holds the new headers, is renamed into place: that is the commit point. Our readers take the headers
// from it until this writer, or after a crash the next, has put all in place and removed it.
//
// MindSpore knows nothing of the journal. If it writes to the set after our crash, what it wrote stands.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/id.h"
#include "io/file.h"

namespace pagerecord::mindrecord {

struct Journal {
  struct Entry {
    std::string name;    // within the stem's folder
    std::string before;  // the file's first bytes; empty if there was none
    std::string after;   // its new header

    bool operator==(const Entry&) const = default;
  };

  Id id{};
  bool staged = false;         // the shards are new files, under staged names
  std::vector<Entry> shards;   // all of the set's
  std::vector<Entry> removed;  // files of the set that it replaces

  bool operator==(const Journal&) const = default;
};

// With the slash at its end.
inline std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }
inline std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }
inline std::string StagedDatabaseName(const std::string& stem, uint32_t shard) {
  return stem + "." + std::to_string(shard) + ".db.staged";
}
// What SQLite leaves beside a database when it is killed, and would undo the next one with.
inline std::string RollbackName(const std::string& database) { return database + "-journal"; }

// Empty if there is none, or if another program has changed the set since.
std::optional<Journal> ReadJournal(FileSystem& files, const std::string& stem);

// The file that holds a shard's pages now. Null if it is gone.
std::unique_ptr<File> OpenJournalledShard(FileSystem& files, const std::string& stem, const Journal& journal,
                                          uint32_t shard, OpenMode mode);

// The rest need the writer's lock on the stem.

// To call before a .db is staged, so that Recover will look for such files.
void BeginJournal(FileSystem& files, const std::string& stem);

// The commit point. All that it refers to must be synced.
void PublishJournal(FileSystem& files, const std::string& stem, const Journal& journal);

// Completes a commit that is pending, and removes what an unfinished one has staged, in either format.
void Recover(FileSystem& files, const std::string& stem);

}  // namespace pagerecord::mindrecord
