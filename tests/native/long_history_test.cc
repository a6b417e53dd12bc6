// Commits and opening stay cheap however many commits came before.
#include <algorithm>

#include "harness.h"
#include "memory_file_system.h"
#include "sample_set.h"
#include "store/verify.h"

namespace pagerecord::testing {
namespace {

TEST(CommitsStaySmallAndRunsFewInALongHistory) {
  constexpr size_t kCommits = 3000;
  MemoryFileSystem files;
  const auto writer = Writer::Create(files, kStem, 2, false);
  writer->Define(SampleDefinition());
  writer->Commit();
  std::vector<uint64_t> written;
  for (const int64_t number : Sequence(0, kCommits)) {
    const uint64_t before = files.bytes_written();
    AddRows(*writer, {number});
    writer->Commit();
    written.push_back(files.bytes_written() - before);
    CHECK(writer->OpenSnapshot()->manifest().runs.size() <= 12 + written.size() / 256, "Commit ", number);
  }
  // A list of all groups would take 120,000 bytes by the end. At most one run is written anew.
  CHECK(std::ranges::max(written) < 23000, std::ranges::max(written));
  uint64_t last_thousand = 0;
  for (const uint64_t bytes : std::span(written).last(1000)) last_thousand += bytes;
  CHECK(last_thousand / 1000 < 1500, last_thousand / 1000);

  const auto snapshot = Snapshot::Open(files, kStem);
  CHECK(ReadRows(StoredTable(snapshot)) == Sequence(0, kCommits));
  CHECK(ReadRows(StoredTable(Snapshot::Open(files, kStem, 1235))) == Sequence(0, 1234));
  const Findings findings = Verify(*snapshot, [] {});
  CHECK(findings.damage.empty() && findings.warnings.empty());
}

TEST(ACommitOfNothingWritesNothing) {
  MemoryFileSystem files;
  WriteSet(files, 2, Sequence(0, 10));
  const uint64_t before = files.bytes_written();
  CHECK(Writer::Append(files, kStem)->Commit().empty());
  CHECK(files.bytes_written() == before);
}

}  // namespace
}  // namespace pagerecord::testing
