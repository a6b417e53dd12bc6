#include "foreign/mindrecord/journal.h"

#include <algorithm>

#include "foreign/mindrecord/header.h"
#include "format/coding.h"
#include "store/staging.h"

namespace pagerecord::mindrecord {
namespace {

constexpr std::string_view kTag = "MRJL";

Buffer Encode(const Journal& journal) {
  Buffer out;
  Encoder to(out);
  to.Raw(journal.id);
  to.U8(journal.staged ? 1 : 0);
  for (const auto* entries : {&journal.shards, &journal.removed}) {
    to.Varint(entries->size());
    for (const Journal::Entry& entry : *entries) {
      for (const std::string* text : {&entry.name, &entry.before, &entry.after}) to.String(*text);
    }
  }
  to.Seal(kTag, 0);
  return out;
}

Journal Decode(Bytes file, const std::string& path) {
  Decoder in = Decoder::UnsealFile(file, kTag, path, "note of an unfinished commit");
  Journal journal;
  journal.id = in.Identifier();
  journal.staged = in.U8() != 0;
  for (auto* entries : {&journal.shards, &journal.removed}) {
    for (size_t count = in.Count(3); count > 0; --count) {
      Journal::Entry& entry = entries->emplace_back();
      for (std::string* text : {&entry.name, &entry.before, &entry.after}) *text = in.String();
      in.Require(!entry.name.empty() && BaseName(entry.name) == entry.name, "a name lies outside the folder");
    }
  }
  in.Require(!journal.shards.empty() && journal.shards.size() <= kMaxShards, "a shard count is out of range");
  in.RequireEnd();
  return journal;
}

bool StartsWith(File* file, const std::string& start) {
  return file != nullptr && AsText(ReadStart(*file, start.size()).bytes()) == start;
}

// Whether the header is the old one, the new one, or torn: a mix of the two, or no header at all.
bool IsOnItsWay(File& file, const Journal::Entry& entry) {
  const std::string now = ReadHeaderBytes(file);
  bool is_mix = true;
  for (size_t i = 0; i < std::min({now.size(), entry.before.size(), entry.after.size()}); ++i) {
    is_mix = is_mix && (now[i] == entry.before[i] || now[i] == entry.after[i]);
  }
  try {
    if (!is_mix) DecodeHeader(now, file.path());
    return is_mix && !HasDataMagic(ReadStart(file, kPreambleSize).bytes());
  } catch (const Error&) {
    return true;
  }
}

bool StillApplies(FileSystem& files, const std::string& stem, const Journal& journal) {
  for (uint32_t shard = 0; shard < journal.shards.size(); ++shard) {
    const Journal::Entry& entry = journal.shards[shard];
    // In this order, since the staged file may be renamed in between.
    const bool waiting = journal.staged && files.Exists(StagedShardName(stem, shard));
    const auto file = files.Open(FolderOf(stem) + entry.name, OpenMode::kRead);
    const bool untouched =
        !file || (entry.before.empty() ? file->Size() == 0 : StartsWith(file.get(), entry.before));
    if (journal.staged ? !(waiting && untouched) && !StartsWith(file.get(), entry.after)
                       : !file || !IsOnItsWay(*file, entry)) {
      return false;
    }
  }
  return true;
}

// While a shard changes it has no .db, so MindSpore refuses the set rather than misread it. No sync comes in
// between, which keeps that time short.
void Apply(FileSystem& files, const std::string& stem, const Journal& journal) {
  // Whoever published the journal may have died before it reached the disk.
  files.SyncFolderOf(stem);
  const auto path_of = [&](const Journal::Entry& entry) { return FolderOf(stem) + entry.name; };
  const auto remove_database = [&](uint32_t shard) {
    if (!files.Exists(StagedDatabaseName(stem, shard))) return;
    files.Remove(IndexName(path_of(journal.shards[shard])));
    files.Remove(RollbackName(IndexName(path_of(journal.shards[shard]))));
  };
  // Old and new shards of an overwrite must never be read together.
  for (uint32_t shard = 0; journal.staged && shard < journal.shards.size(); ++shard) remove_database(shard);
  std::vector<std::unique_ptr<File>> rewritten;
  for (uint32_t shard = 0; shard < journal.shards.size(); ++shard) {
    const Journal::Entry& entry = journal.shards[shard];
    if (journal.staged) {
      if (files.Exists(StagedShardName(stem, shard)))
        files.Rename(StagedShardName(stem, shard), path_of(entry));
    } else if (entry.after != entry.before) {
      rewritten.push_back(OpenJournalledShard(files, stem, journal, shard, OpenMode::kUpdate));
      if (!rewritten.back())
        Fail(ErrorKind::kStale, path_of(entry), ": the file was removed during a commit");
      remove_database(shard);
      rewritten.back()->Write(0, AsBytes(entry.after));
    } else {
      remove_database(shard);
    }
    const std::string database = StagedDatabaseName(stem, shard);
    if (files.Exists(database)) files.Rename(database, IndexName(path_of(entry)));
  }
  for (const Journal::Entry& entry : journal.removed) {
    const auto file = files.Open(path_of(entry), OpenMode::kRead);
    if (file && !StartsWith(file.get(), entry.before)) continue;
    files.Remove(IndexName(path_of(entry)));
    files.Remove(path_of(entry));
  }
  for (const auto& file : rewritten) file->Sync();
  files.SyncFolderOf(stem);
  files.Remove(JournalName(stem));
  // It must not come back once the next commit has staged files of its own.
  files.SyncFolderOf(stem);
}

}  // namespace

std::optional<Journal> ReadJournal(FileSystem& files, const std::string& stem) {
  const auto file = files.Open(JournalName(stem), OpenMode::kRead);
  if (!file) return std::nullopt;
  Journal journal = Decode(ReadStart(*file, file->Size()).bytes(), file->path());
  return StillApplies(files, stem, journal) ? std::optional(std::move(journal)) : std::nullopt;
}

std::unique_ptr<File> OpenJournalledShard(FileSystem& files, const std::string& stem, const Journal& journal,
                                          uint32_t shard, OpenMode mode) {
  auto file = journal.staged ? files.Open(StagedShardName(stem, shard), mode) : nullptr;
  return file ? std::move(file) : files.Open(FolderOf(stem) + journal.shards[shard].name, mode);
}

void BeginJournal(FileSystem& files, const std::string& stem) {
  files.Open(StagedName(JournalName(stem)), OpenMode::kCreate);
  files.SyncFolderOf(stem);
}

void PublishJournal(FileSystem& files, const std::string& stem, const Journal& journal) {
  const std::string staged = StagedName(JournalName(stem));
  const auto file = files.Open(staged, OpenMode::kUpdate);
  if (!file) Fail(ErrorKind::kStale, staged, ": the file was removed during a commit");
  file->Write(0, Encode(journal).bytes());
  file->Sync();
  // The staged files' names must be on disk before the journal that points to them.
  files.SyncFolderOf(stem);
  files.Rename(staged, JournalName(stem));
}

void Recover(FileSystem& files, const std::string& stem) {
  const std::string begun = StagedName(JournalName(stem));
  if (const auto journal = ReadJournal(files, stem)) {
    Apply(files, stem, *journal);
  } else if (files.Exists(JournalName(stem))) {
    files.Rename(JournalName(stem), begun);
    files.SyncFolderOf(stem);
  }
  if (files.Exists(begun)) {
    for (uint32_t shard = 0; shard < kMaxShards; ++shard) files.Remove(StagedDatabaseName(stem, shard));
    files.SyncFolderOf(stem);
    files.Remove(begun);
  }
  pagerecord::Recover(files, stem);
}

}  // namespace pagerecord::mindrecord
