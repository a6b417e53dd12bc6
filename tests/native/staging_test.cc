// What a writer does with the files that it finds at its stem.
#include "harness.h"
#include "memory_file_system.h"
#include "sample_set.h"

namespace pagerecord::testing {
namespace {

TEST(ALoneStagedShardBlocksNoWriter) {
  MemoryFileSystem files;
  files.Open(StagedShardName(kStem, 1), OpenMode::kCreate)->Write(0, AsBytes("left over"));
  WriteSet(files, 2, Sequence(0, 10));
  CHECK(files.Names() == std::set<std::string>({"t.prec0", "t.prec0.db", "t.prec1", "t.prec1.db"}));
}

TEST(OverwritingSparesADatabaseThatIsNoIndex) {
  MemoryFileSystem files;
  WriteSet(files, 3, Sequence(0, 10));
  files.Remove("t.prec2");
  files.Remove("t.prec2.db");
  files.Open("t.prec2.db", OpenMode::kCreate)->Write(0, AsBytes("SQLite format 3, and somebody's own"));
  WriteSet(files, 1, Sequence(0, 10));
  CHECK(files.Names() == std::set<std::string>({"t.prec", "t.prec.db", "t.prec2.db"}));
}

TEST(ASecondWriterIsRefusedAndTouchesNothing) {
  MemoryFileSystem files;
  WriteSet(files, 2, Sequence(0, 10));
  const auto first = Writer::Append(files, kStem);
  AddRows(*first, Sequence(10, 20));
  CheckThrows(ErrorKind::kLocked, "another writer", [&] { Writer::Append(files, "t.prec1"); });
  CheckThrows(ErrorKind::kLocked, "another writer", [&] { Writer::Create(files, kStem, 3, true); });
  first->Commit();
  CHECK(ReadRows(StoredTable(Snapshot::Open(files, kStem))) == Sequence(0, 30));
}

}  // namespace
}  // namespace pagerecord::testing
