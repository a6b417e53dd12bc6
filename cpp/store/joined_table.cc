#include "store/joined_table.h"

#include <algorithm>

namespace pagerecord {
namespace {

void CheckSameSchema(const SetTable& first, const SetTable& other) {
  const auto [ours, theirs] = std::ranges::mismatch(first.schema(), other.schema());
  if (ours == first.schema().end() && theirs == other.schema().end()) return;
  Fail(ErrorKind::kSchema, other.shards()[0].path, " cannot be joined with ", first.shards()[0].path,
       ": their schemas differ at field \"", (ours == first.schema().end() ? theirs : ours)->name(),
       "\" (names, order and types must agree)");
}

}  // namespace

JoinedTable::JoinedTable(std::vector<std::shared_ptr<const SetTable>> tables)
    : tables_(std::move(tables)), statistics_(tables_.at(0)->schema().size()) {
  for (const auto& table : tables_) {
    CheckSameSchema(*tables_[0], *table);
    parts_.push_back({table.get(), rows_});
    rows_ += table->rows();
    if (table->statistics().empty()) statistics_.clear();
    for (size_t field = 0; field < statistics_.size(); ++field)
      statistics_[field].Merge(table->statistics()[field]);
  }
}

uint64_t JoinedTable::BytesOf(size_t field) const {
  uint64_t bytes = 0;
  for (const auto& table : tables_) bytes += table->BytesOf(field);
  return bytes;
}

void JoinedTable::Locate(const Rows& rows, Cell* cells, Pins& pins) const {
  std::vector<int64_t> local;
  for (uint64_t done = 0; done < rows.count; done += local.size()) {
    const Part& part = *(std::ranges::upper_bound(parts_, rows[done], {}, &Part::first_row) - 1);
    local.assign(1, static_cast<int64_t>(rows[done] - part.first_row));
    for (uint64_t i = done + 1; i < rows.count && rows[i] - part.first_row < part.table->rows(); ++i) {
      local.push_back(static_cast<int64_t>(rows[i] - part.first_row));
    }
    part.table->Locate({.count = local.size(), .list = local.data()}, cells + done, pins);
  }
}

}  // namespace pagerecord
