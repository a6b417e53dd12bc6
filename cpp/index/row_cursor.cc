#include "index/row_cursor.h"

#include <algorithm>
#include <numeric>

namespace pagerecord {

RowCursor::RowCursor(const Table& table, const Rows& scope, Search search, IndexPool& indexes,
                     SearchCounts& counts, const Interrupt& interrupt)
    : parts_(table.parts()),
      scope_(scope),
      search_(std::move(search)),
      indexes_(indexes),
      counts_(counts),
      interrupt_(interrupt) {
  std::ranges::partition(search_.predicates, &Predicate::is_equality);
  StartPart();
  NextGroup();
}

// How many rows of the scope are below `row`.
uint64_t RowCursor::ScopeBelow(uint64_t row) const {
  const auto bound = static_cast<int64_t>(row);
  if (scope_.list != nullptr) {
    return static_cast<uint64_t>(std::lower_bound(scope_.list, scope_.list + scope_.count, bound) -
                                 scope_.list);
  }
  if (bound <= scope_.start) return 0;
  return std::min(scope_.count, static_cast<uint64_t>((bound - scope_.start - 1) / scope_.step + 1));
}

bool RowCursor::InScope(uint64_t row) const {
  const uint64_t below = ScopeBelow(row);
  return below < scope_.count && scope_[below] == row;
}

void RowCursor::StartPart() {
  const Table::Part& part = parts_[part_];
  const Snapshot& snapshot = part.table->snapshot();
  next_group_ = end_group_ = all_covered_ = 0;
  hits_.clear();
  covered_.assign(snapshot.shard_count(), 0);

  uint64_t begin = part.first_row;
  uint64_t end = part.first_row + part.table->rows();
  if (const auto& ids = search_.row_id) {
    const auto number = [](const Key& key) {
      return static_cast<uint64_t>(std::max<int64_t>(IntegerOfKey(key.number), 0));
    };
    if (const auto& low = ids->low()) begin = std::max(begin, number(*low));
    if (const auto& high = ids->high()) end = std::min(end, number(*high) + 1);
  }
  const uint64_t first = ScopeBelow(begin);
  const uint64_t last = ScopeBelow(end);
  const auto may_match = [&](const Predicate& one) {
    return one.MayMatch(snapshot.statistics()[one.field()]);
  };
  if (first >= last || !std::ranges::all_of(search_.predicates, may_match)) return;
  next_group_ = snapshot.FindRow(scope_[first] - part.first_row).first;
  end_group_ = snapshot.FindRow(scope_[last - 1] - part.first_row).first + 1;

  const auto indexed = std::ranges::find_if(search_.predicates, [&](const Predicate& one) {
    return std::ranges::count(snapshot.definition().index_fields, one.field()) != 0;
  });
  if (indexed == search_.predicates.end()) return;
  for (uint32_t shard = 0; shard < snapshot.shard_count(); ++shard) {
    interrupt_();
    const bool empty = snapshot.manifest().shard_sizes[shard] == kHeaderSize;
    covered_[shard] = empty ? end_group_ : indexes_.Lookup(snapshot, shard, *indexed, hits_);
  }
  all_covered_ = std::min(std::ranges::min(covered_), end_group_);
  std::ranges::sort(hits_);
  hits_.erase(std::ranges::unique(hits_).begin(), hits_.end());
}

// Among groups that every index covers, only those with a hit need a look.
void RowCursor::SkipToWork() {
  if (next_group_ >= all_covered_) return;
  const StoredTable& table = *parts_[part_].table;
  const auto hit = std::ranges::lower_bound(hits_, table.snapshot().group(next_group_).first_row);
  const bool none = hit == hits_.end() || *hit >= table.rows();
  next_group_ = none ? all_covered_ : std::min(all_covered_, table.snapshot().FindRow(*hit).first);
}

void RowCursor::NextGroup() {
  rows_.clear();
  position_ = 0;
  while (rows_.empty()) {
    if (group_) group_->shard().CheckUnchanged();
    group_.reset();
    SkipToWork();
    if (next_group_ < end_group_) {
      interrupt_();
      Visit(next_group_++);
    } else if (part_ + 1 < parts_.size()) {
      ++part_;
      StartPart();
    } else {
      return;
    }
  }
}

void RowCursor::Visit(uint64_t number) {
  const Table::Part& part = parts_[part_];
  const GroupEntry& entry = part.table->snapshot().group(number);
  first_row_ = part.first_row + entry.first_row;
  const uint64_t in_scope = ScopeBelow(first_row_ + entry.rows) - ScopeBelow(first_row_);
  if (in_scope == 0) return;
  std::span<const Predicate> filters = search_.predicates;
  if (number < covered_[entry.shard]) {
    auto hit = std::ranges::lower_bound(hits_, entry.first_row);
    for (; hit != hits_.end() && *hit < entry.first_row + entry.rows; ++hit) {
      rows_.push_back(static_cast<uint32_t>(*hit - entry.first_row));
    }
    if (rows_.empty()) return;
    ++counts_.groups_by_index;
    group_ = part.table->Group(number);
  } else {
    ++counts_.groups_scanned;
    group_ = part.table->Group(number);
    if (filters.empty()) {
      rows_.resize(entry.rows);
      std::iota(rows_.begin(), rows_.end(), 0);
    } else {
      filters.front().Scan(*group_, rows_);
      filters = filters.subspan(1);
    }
  }
  if (in_scope != entry.rows) std::erase_if(rows_, [&](uint32_t row) { return !InScope(first_row_ + row); });
  if (const auto& ids = search_.row_id) {
    std::erase_if(rows_, [&](uint32_t row) {
      return !ids->Passes(KeyOfInteger(static_cast<int64_t>(first_row_ + row)));
    });
  }
  for (const Predicate& predicate : filters) predicate.Filter(*group_, rows_);
}

}  // namespace pagerecord
