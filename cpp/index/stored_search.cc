#include "index/stored_search.h"

#include <algorithm>

namespace pagerecord {

StoredSearch::StoredSearch(const StoredTable& table, std::span<const Predicate> predicates, uint64_t last,
                           IndexPool& indexes, SearchCounts& counts, const Interrupt& interrupt)
    : table_(table),
      predicates_(predicates),
      counts_(counts),
      may_match_(std::ranges::all_of(
          predicates, [&](const Predicate& one) { return one.MayMatch(table.statistics()[one.field()]); })),
      covered_(table.snapshot().shard_count()) {
  const Snapshot& snapshot = table.snapshot();
  const auto indexed = std::ranges::find_if(predicates, [&](const Predicate& one) {
    return std::ranges::count(snapshot.definition().index_fields, one.field()) != 0;
  });
  if (!may_match_ || indexed == predicates.end()) return;
  const uint64_t end_group = snapshot.FindRow(last).first + 1;
  std::vector<bool> wanted(snapshot.shard_count(), snapshot.shard_count() == 1);
  for (size_t run = 0; wanted.size() > 1 && run < snapshot.manifest().runs.size(); ++run) {
    for (const GroupEntry& group : snapshot.run(run)) {
      if (MayMatch(group)) wanted[group.shard] = true;
    }
  }
  for (uint32_t shard = 0; shard < snapshot.shard_count(); ++shard) {
    if (wanted[shard]) interrupt();
    covered_[shard] = wanted[shard] ? indexes.Lookup(snapshot, shard, *indexed, hits_) : end_group;
  }
  const uint64_t covered = std::ranges::min(covered_);
  covered_rows_ = covered >= end_group ? table.rows() : snapshot.group(covered).first_row;
  std::ranges::sort(hits_);
  hits_.erase(std::ranges::unique(hits_).begin(), hits_.end());
}

bool StoredSearch::MayMatch(const GroupEntry& group) const {
  return std::ranges::all_of(predicates_, [&](const Predicate& one) { return one.MayMatch(group); });
}

StoredSearch::Step StoredSearch::Next(uint64_t row, std::vector<int64_t>& rows) {
  if (!may_match_) return {table_.rows(), false};
  auto hit = std::ranges::lower_bound(hits_, row);
  if (row < covered_rows_) {
    if (hit == hits_.end() || *hit >= covered_rows_) return {covered_rows_, false};
    row = *hit;
  }
  const auto [number, entry] = table_.snapshot().FindRow(row);
  const uint64_t end = entry->first_row + entry->rows;
  if (number < covered_[entry->shard]) {
    if (hit != hits_.end() && *hit < end) ++counts_.groups_by_index;
    for (; hit != hits_.end() && *hit < end; ++hit) rows.push_back(static_cast<int64_t>(*hit));
    return {end, false};
  }
  if (!MayMatch(*entry)) return {end, true};
  ++counts_.groups_scanned;
  const auto group = table_.LoadGroup(number);
  predicates_.front().Scan(*group, rows);
  group->file().CheckUnchanged();
  return {end, true};
}

}  // namespace pagerecord
