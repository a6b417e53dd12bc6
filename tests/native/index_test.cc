// Index files are used when they are good, and get in nobody's way when they are not.
#include <algorithm>
#include <array>
#include <cerrno>

#include "harness.h"
#include "index/checked_database.h"
#include "index/index_builder.h"
#include "memory_file_system.h"
#include "sample_set.h"

namespace pagerecord::testing {
namespace {

SearchCounts QuerySet(FileSystem& files, const Numbers& numbers) {
  return CheckQuery(std::make_shared<StoredTable>(Snapshot::Open(files, kStem)), numbers);
}

// A database whose pages after the first are blank, so that only their checksums need memory.
class BlankPages final : public File {
 public:
  explicit BlankPages(size_t pages) : File("large.db"), checksums_(pages) {}

  uint64_t Size() override { return size_; }
  size_t Read(uint64_t offset, MutableBytes into) override {
    std::memset(into.data(), 0, into.size());
    if (offset == 0) first_.copy(reinterpret_cast<char*>(into.data()), into.size());
    Store(into.last(4).data(), checksums_.at(offset / kIndexPageSize));
    return into.size();
  }
  void Write(uint64_t offset, Bytes data) override {
    checksums_.at(offset / kIndexPageSize) = Load<uint32_t>(data.last(4).data());
    if (offset == 0) first_ = AsText(data);
    size_ = std::max(size_, offset + data.size());
  }
  void Truncate(uint64_t size) override { size_ = size; }
  void Sync() override {}

 private:
  std::string first_;
  std::vector<uint32_t> checksums_;
  uint64_t size_ = 0;
};

TEST(AFreshIndexAnswersWithoutAScan) {
  MemoryFileSystem files;
  WriteSet(files, 3, Sequence(0, 40));
  const SearchCounts counts = QuerySet(files, Sequence(0, 40));
  CHECK(counts.groups_by_index > 0 && counts.groups_scanned == 0);
}

TEST(AnIndexThatCannotBeRemovedFailsNoOverwrite) {
  MemoryFileSystem files;
  WriteSet(files, 3, Sequence(0, 20));
  files.observer = [](const Operation& operation) {
    return Verdict{.error =
                       operation.kind == Operation::Kind::kRemove && operation.is_on_index() ? EPERM : 0};
  };
  WriteSet(files, 2, Sequence(50, 20));
  CHECK(QuerySet(files, Sequence(50, 20)).groups_scanned == 0);
  CHECK(!files.Exists(PendingName(kStem)));
}

TEST(IndexesOfAReplacedSetDoNotOutlastTheNextCommit) {
  MemoryFileSystem files;
  WriteSet(files, 3, Sequence(0, 20));
  {
    // It ends before it gets to the indexes.
    const auto writer = Writer::Create(files, kStem, 3, true);
    writer->Define(SampleDefinition());
    AddRows(*writer, Sequence(50, 20));
    writer->Commit();
  }
  const auto writer = Writer::Append(files, kStem);
  AddRows(*writer, {70});
  CHECK(CommitWithIndexes(*writer).empty());
  CHECK(VerifyIndexes(*writer->OpenSnapshot(), [] {}).empty());
  CHECK(QuerySet(files, Sequence(50, 21)).groups_scanned == 0);
}

TEST(AnIndexOverOneGibibyteVerifies) {
  constexpr size_t kLockPage = (size_t{1} << 30) / kIndexPageSize;
  auto file = std::make_unique<BlankPages>(kLockPage + 2);
  File& pages = *file;
  const auto database = CheckedDatabase::Create(std::move(file), nullptr);
  const std::array<uint8_t, kIndexPageSize> blank{};
  // SQLite never writes the page that holds its lock bytes.
  for (size_t page = 1; page < kLockPage + 2; ++page) {
    if (page != kLockPage) database->WritePage(page * kIndexPageSize, blank.data());
  }
  database->VerifyAllPages();
  pages.Write((kLockPage + 1) * kIndexPageSize, blank);
  CheckThrows(ErrorKind::kCorruption, Concat("index page ", kLockPage + 2),
              [&] { database->VerifyAllPages(); });
}

}  // namespace
}  // namespace pagerecord::testing
