#include "ledger.h"

#include <algorithm>
#include <cerrno>

#include "harness.h"
#include "store/verify.h"

namespace pagerecord::testing {
namespace {

bool HasSet(FileSystem& files) {
  try {
    Locate(files, kStem);
    return true;
  } catch (const Error& error) {
    if (error.code() != ENOENT) throw;
    return false;
  }
}

}  // namespace

std::vector<uint32_t> Ledger::Commit(Writer& writer, const Numbers& rows) {
  allowed_.emplace_back(rows);
  ++revision_;
  std::vector<uint32_t> changed = writer.Commit();
  allowed_ = {rows};
  ++revision_;
  return changed;
}

Contents Ledger::CheckReadable(FileSystem& files) const {
  if (!HasSet(files)) {
    CHECK(std::ranges::count(allowed_, Contents()) != 0, "The set is gone");
    return std::nullopt;
  }
  const auto snapshot = Snapshot::Open(files, kStem);
  const auto table = std::make_shared<StoredTable>(snapshot);
  Numbers found = ReadRows(*table);
  CHECK(std::ranges::count(allowed_, Contents(found)) != 0, "The set has ", found.size(), " rows");
  for (uint32_t shard = 0; shard < snapshot->shard_count(); ++shard) {
    CHECK(Locate(files, snapshot->location().ShardName(shard)) == snapshot->location(), "Shard ", shard);
  }
  const Findings findings = Verify(*snapshot, [] {});
  CHECK(findings.damage.empty(), findings.damage.empty() ? "" : findings.damage[0]);
  CheckQuery(table, found);
  return found;
}

void Ledger::WriteMore(FileSystem& files, const Contents& found) {
  const auto writer = found ? Writer::Append(files, kStem) : Writer::Create(files, kStem, 2, false);
  writer->Define(SampleDefinition());
  Numbers rows = found.value_or(Numbers());
  const Numbers more = Sequence(9000 + static_cast<int64_t>(rows.size()), 2);
  AddRows(*writer, more);
  rows.insert(rows.end(), more.begin(), more.end());
  Commit(*writer, rows);
}

void Ledger::CheckRecovers(MemoryFileSystem files, const std::string& excused) const {
  Ledger next = *this;
  next.WriteMore(files, CheckReadable(files));
  const auto snapshot = Snapshot::Open(files, kStem);
  std::set<std::string> strays = files.Names();
  strays.erase(excused);
  for (uint32_t shard = 0; shard < snapshot->shard_count(); ++shard) {
    const std::string name = snapshot->location().ShardName(shard);
    CHECK(files.Open(name, OpenMode::kRead)->Size() == snapshot->manifest().shard_sizes[shard], name);
    strays.erase(name);
    strays.erase(IndexName(name));
  }
  CHECK(strays.empty(), strays.empty() ? "" : *strays.begin());
  CHECK(Verify(*snapshot, [] {}).warnings.empty(), "A torn record was not repaired");
  MemoryFileSystem after = files.AfterPowerCut();
  next.CheckReadable(after);
}

}  // namespace pagerecord::testing
