#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "index/sqlite.h"

namespace pagerecord {

// Adds rows to a table, many to a statement, since each run of an INSERT costs as much as several rows.
// The connection must outlive it.
class RowInserter {
 public:
  RowInserter(const Connection& connection, std::string table, size_t width)
      : connection_(connection),
        table_(std::move(table)),
        width_(width),
        batch_(std::max<size_t>(kValuesPerInsert / width, 1) * width) {}

  // The next value of the present row, or the first of the next.
  void Add(SqlValue value) {
    values_.push_back(std::move(value));
    if (values_.size() < batch_) return;
    if (!full_) full_.emplace(connection_, InsertSql());
    full_->Start(values_).Step();
    values_.clear();
  }

  void Finish() {
    if (!values_.empty()) Statement(connection_, InsertSql()).Start(values_).Step();
  }

 private:
  static constexpr size_t kValuesPerInsert = 512;

  std::string InsertSql() const {
    std::string sql = "INSERT OR FAIL INTO " + table_ + " VALUES (?";
    for (size_t i = 1; i < values_.size(); ++i) sql += i % width_ == 0 ? "),(?" : ",?";
    return sql + ")";
  }

  const Connection& connection_;
  std::string table_;
  size_t width_;
  size_t batch_;
  std::vector<SqlValue> values_;
  std::optional<Statement> full_;
};

}  // namespace pagerecord
