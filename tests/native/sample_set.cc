#include "sample_set.h"

#include <array>
#include <numeric>

#include "harness.h"
#include "index/index_builder.h"
#include "store/gather.h"

namespace pagerecord::testing {
namespace {

enum FieldNumber : uint8_t { kNumber, kLabel, kName, kData };

int32_t LabelOf(int64_t number) { return static_cast<int32_t>(number % 3); }
bool HasName(int64_t number) { return number % 4 != 0; }
std::string NameOf(int64_t number) { return HasName(number) ? "row " + std::to_string(number) : ""; }
std::string DataOf(int64_t number) {
  std::string data(static_cast<size_t>(number % 5) * 100, static_cast<char>(number));
  return data;
}

}  // namespace

Definition SampleDefinition() {
  return {{Field("number", Type::kInt64), Field("label", Type::kInt32),
           Field("name", Type::kString, {}, true), Field("data", Type::kBytes)},
          "sample",
          {kLabel},
          kMinPageSize};
}

Numbers Sequence(int64_t first, size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

void AddRows(Writer& writer, const Numbers& numbers) {
  for (const int64_t number : numbers) {
    GroupBuilder& builder = writer.builder();
    builder.AddFixed(kNumber, number);
    builder.AddFixed(kLabel, LabelOf(number));
    if (HasName(number)) {
      builder.Add(kName, AsBytes(NameOf(number)));
    } else {
      builder.AddNull(kName);
    }
    builder.Add(kData, AsBytes(DataOf(number)));
    if (writer.EndRow()) writer.Flush();
  }
}

std::vector<std::string> CommitWithIndexes(Writer& writer) {
  const std::vector<uint32_t> changed = writer.Commit();
  return UpdateIndexes(*writer.OpenSnapshot(), changed, [] {});
}

void WriteSet(FileSystem& files, uint32_t shards, const Numbers& numbers) {
  const auto writer = Writer::Create(files, kStem, shards, true);
  writer->Define(SampleDefinition());
  AddRows(*writer, numbers);
  CHECK(CommitWithIndexes(*writer).empty());
}

Numbers ReadRows(const Table& table) {
  BeginPass(table);
  Gather gather;
  gather.Plan(table, {.count = table.rows()}, std::array<uint32_t, 4>{kNumber, kLabel, kName, kData});
  gather.Copy(table.rows());
  const std::span<const Column> columns = gather.columns();
  Numbers numbers;
  for (size_t row = 0; row < table.rows(); ++row) {
    const int64_t number = numbers.emplace_back(columns[kNumber].values.as<int64_t>()[row]);
    CHECK(columns[kLabel].values.as<int32_t>()[row] == LabelOf(number), "Row ", row);
    CHECK((columns[kName].is_null.data()[row] == 0) == HasName(number), "Row ", row);
    CHECK(AsText(columns[kName].ValueOf(row)) == NameOf(number), "Row ", row);
    CHECK(AsText(columns[kData].ValueOf(row)) == DataOf(number), "Row ", row);
  }
  return numbers;
}

SearchCounts CheckQuery(const std::shared_ptr<const Table>& table, const Numbers& numbers) {
  Numbers expected;
  for (const int64_t number : numbers) {
    if (LabelOf(number) == 1) expected.push_back(number);
  }
  Numbers found;
  const Query query{
      "SELECT number FROM rows WHERE label = 1", {}, {kNumber, kLabel}, {.count = table->rows()}};
  const SearchCounts counts =
      QueryEngine(table).Run(query, [] {}, [&](const Statement& row) { found.push_back(row.Integer(0)); });
  CHECK(found == expected, "The query found ", found.size(), " rows of ", expected.size());
  return counts;
}

}  // namespace pagerecord::testing
