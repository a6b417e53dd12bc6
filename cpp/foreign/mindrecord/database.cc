#include "foreign/mindrecord/database.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "foreign/mindrecord/journal.h"
#include "index/checked_database.h"
#include "index/row_inserter.h"
#include "index/sql_types.h"
#include "store/gather.h"
#include "store/names.h"

namespace pagerecord::mindrecord {
namespace {

constexpr auto kPlain = CheckedDatabase::Pages::kPlain;
constexpr uint64_t kStepRows = 2048;
constexpr uint64_t kStepBytes = 8 << 20;
constexpr std::array kPlaceColumns{
    "ROW_ID",       "PAGE_ID_RAW",  "PAGE_OFFSET_RAW",  "PAGE_OFFSET_RAW_END",
    "ROW_GROUP_ID", "PAGE_ID_BLOB", "PAGE_OFFSET_BLOB", "PAGE_OFFSET_BLOB_END"};

using Line = std::vector<SqlValue>;

std::string Lowered(std::string text) {
  for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter;
  return text;
}

// Names and types. Field names need no quotes, and MindSpore writes none.
std::vector<std::pair<std::string, std::string>> ColumnsOf(const Definition& definition) {
  std::vector<std::pair<std::string, std::string>> columns;
  columns.reserve(kPlaceColumns.size() + 2 * definition.index_fields.size());
  for (const char* name : kPlaceColumns) columns.emplace_back(name, "INT NOT NULL");
  for (size_t k = 0; k < definition.index_fields.size(); ++k) {
    const Field& field = definition.schema[definition.index_fields[k]];
    columns.emplace_back(Concat("INC_", k), "INT");
    columns.emplace_back(field.name() + "_0", field.layout() == Layout::kText ? "TEXT"
                                              : IsFloat(field.type())         ? "REAL"
                                                                              : "INTEGER");
  }
  return columns;
}

std::string CreateSql(const Definition& definition) {
  std::string sql = "CREATE TABLE INDEXES(";
  for (const auto& [name, type] : ColumnsOf(definition)) sql += Concat(QuoteName(name), " ", type, ", ");
  sql += "PRIMARY KEY(ROW_ID";
  for (size_t k = 0; k < definition.index_fields.size(); ++k) sql += Concat(",INC_", k);
  return sql + ")); CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)";
}

// Calls `take` with what INDEXES holds for the shard's rows from `first` to `end`, until it returns false.
template <typename Take>
void ForEachLine(const RecordTable& table, size_t shard, uint64_t first, uint64_t end, const Take& take) {
  const RecordTable::Shard& file = table.files()[shard];
  const std::vector<uint32_t>& fields = table.definition().index_fields;
  const std::vector<GroupPages>& groups = file.pages.groups;
  Gather gather;
  Line line(kPlaceColumns.size() + 2 * fields.size(), int64_t{0});
  size_t id = 0;
  for (uint64_t row = first; row < end;) {
    while (row >= groups[id].first_row + groups[id].rows) ++id;
    const GroupPages& pages = groups[id];
    const Rows rows{std::min({kStepRows, end - row, pages.first_row + pages.rows - row}),
                    static_cast<int64_t>(file.first_row + row)};
    Cell cell{};
    Pins pins;
    table.Locate(rows.Slice(0, 1), &cell, pins);
    gather.Plan(table, rows, fields);
    const size_t count = gather.RowsWithin(kStepBytes);
    gather.Copy(count);
    for (uint32_t i = 0; i < count; ++i, ++row) {
      const auto& group = static_cast<const RecordGroup&>(*cell.group);
      const RecordGroup::Place raw = group.Find(Side::kRaw, cell.row + i);
      const RecordGroup::Place blob = group.Find(Side::kBlob, cell.row + i);
      const std::array<uint64_t, kPlaceColumns.size()> places{
          row, pages.raw.page,  raw.offset - kPrefixSize,  raw.offset + raw.size,
          id,  pages.blob.page, blob.offset - kPrefixSize, blob.offset + blob.size};
      for (size_t k = 0; k < places.size(); ++k) line[k] = static_cast<int64_t>(places[k]);
      for (size_t k = 0; k < fields.size(); ++k) {
        line[places.size() + 2 * k + 1] = SqlValueAt(gather.columns()[k], table.schema()[fields[k]], i);
      }
      if (!take(line)) return;
    }
  }
}

// MindSpore stores floats by way of text, and ends text at a NUL.
bool Agrees(const SqlValue& stored, const SqlValue& wanted) {
  if (const auto* text = std::get_if<std::string>(&wanted)) {
    const auto* found = std::get_if<std::string>(&stored);
    return found != nullptr && (*found == *text || *found == text->substr(0, text->find('\0')));
  }
  const auto* integer = std::get_if<int64_t>(&stored);
  if (const auto* exact = std::get_if<int64_t>(&wanted)) return integer != nullptr && *integer == *exact;
  const auto* real = std::get_if<double>(&stored);
  const auto* number = std::get_if<double>(&wanted);
  if (number == nullptr || (integer == nullptr && real == nullptr)) return false;
  return std::abs((real != nullptr ? *real : static_cast<double>(*integer)) - *number) <=
         1e-6 * std::abs(*number);
}

bool Agrees(const Statement& stored, const Line& wanted) {
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!Agrees(stored.Value(static_cast<int>(i)), wanted[i])) return false;
  }
  return true;
}

// With its name and its columns checked.
std::unique_ptr<CheckedDatabase> OpenDatabase(FileSystem& files, const RecordTable& table, size_t shard) {
  const std::string path = IndexName(table.files()[shard].path);
  auto file = files.Open(path, OpenMode::kRead);
  if (!file) Fail(ErrorKind::kCorruption, path, ": the index is missing");
  if (files.Exists(RollbackName(path))) Fail(ErrorKind::kCorruption, path, ": the index is unfinished");
  auto database = CheckedDatabase::Open(std::move(file), kPlain);
  database->Blaming([&] {
    Statement name(database->connection(), "SELECT NAME FROM SHARD_NAME");
    if (!name.Step() || !Agrees(name, {BaseName(table.files()[shard].path)})) {
      Fail(ErrorKind::kCorruption, path, ": the index was made for a file of another name");
    }
    const Statement all(database->connection(), "SELECT * FROM INDEXES");
    const auto columns = ColumnsOf(table.definition());
    bool same = std::cmp_equal(sqlite3_column_count(all.handle()), columns.size());
    for (size_t i = 0; same && i < columns.size(); ++i) {
      same = columns[i].first == sqlite3_column_name(all.handle(), static_cast<int>(i));
    }
    if (!same) Fail(ErrorKind::kCorruption, path, ": the index has other fields than the data file's header");
  });
  return database;
}

}  // namespace

std::vector<uint32_t> IndexableFields(const Schema& schema) {
  // SQL ignores case, and a field "inc" would give a second column INC_0.
  std::map<std::string, int> uses{{"inc", 1}};
  for (const Field& field : schema) uses[Lowered(field.name())] += field.layout() != Layout::kBlock ? 1 : 0;
  std::vector<uint32_t> fields;
  for (uint32_t i = 0; i < schema.size(); ++i) {
    const std::string& name = schema[i].name();
    if (schema[i].layout() != Layout::kBlock && name[0] > '9' && uses[Lowered(name)] == 1)
      fields.push_back(i);
  }
  return fields;
}

bool SeemsCurrent(FileSystem& files, const RecordTable& table, size_t shard, const PageList& pages) {
  try {
    const auto database = OpenDatabase(files, table, shard);
    Statement last(database->connection(), "SELECT * FROM INDEXES ORDER BY ROW_ID DESC LIMIT 1");
    if (!last.Step()) return pages.rows() == 0;
    bool same = false;
    if (pages.rows() == 0) return false;
    ForEachLine(table, shard, pages.rows() - 1, pages.rows(),
                [&](const Line& line) { return same = Agrees(last, line); });
    return same;
  } catch (const Error&) {
    return false;
  }
}

std::optional<uint32_t> WriteDatabase(FileSystem& files, const RecordTable& table, size_t shard,
                                      std::optional<uint64_t> kept_rows, const std::string& to) {
  const Definition& definition = table.definition();
  const auto base = kept_rows ? OpenDatabase(files, table, shard) : nullptr;
  files.Remove(to);
  const auto database = CheckedDatabase::Create(files.Open(to, OpenMode::kCreate), base.get(), kPlain);
  const Connection& connection = database->connection();
  std::optional<uint32_t> unfit;
  database->Blaming([&] {
    connection.Execute("BEGIN");
    if (!base) {
      connection.Execute(CreateSql(definition));
      Statement(connection, "INSERT INTO SHARD_NAME VALUES (?)")
          .Start({BaseName(table.files()[shard].path)})
          .Step();
    }
    RowInserter inserter(connection, "INDEXES", ColumnsOf(definition).size());
    ForEachLine(table, shard, kept_rows.value_or(0), table.files()[shard].pages.rows(),
                [&](const Line& line) {
                  for (size_t i = 0; i < line.size(); ++i) {
                    const auto* real = std::get_if<double>(&line[i]);
                    if (std::holds_alternative<std::monostate>(line[i]) ||
                        (real != nullptr && !std::isfinite(*real))) {
                      unfit = definition.index_fields[(i - kPlaceColumns.size()) / 2];
                    }
                    inserter.Add(line[i]);
                  }
                  return !unfit;
                });
    inserter.Finish();
    connection.Execute("COMMIT");
  });
  if (!unfit) database->file().Sync();
  return unfit;
}

void CheckDatabase(FileSystem& files, const RecordTable& table, size_t shard, const Interrupt& interrupt) {
  const auto database = OpenDatabase(files, table, shard);
  const std::string& path = database->file().path();
  database->Blaming([&] {
    Statement stored(database->connection(), "SELECT * FROM INDEXES ORDER BY ROW_ID");
    ForEachLine(table, shard, 0, table.files()[shard].pages.rows(), [&](const Line& line) {
      interrupt();
      if (!stored.Step()) Fail(ErrorKind::kCorruption, path, ": the index is stale (it lacks later rows)");
      if (Agrees(stored, line)) return true;
      Fail(ErrorKind::kCorruption, path, ": the index and the data file disagree about row ",
           std::get<int64_t>(line[0]), " of the shard, so one of them is damaged or stale");
    });
    if (stored.Step()) Fail(ErrorKind::kCorruption, path, ": the index has more rows than the data file");
  });
}

}  // namespace pagerecord::mindrecord
