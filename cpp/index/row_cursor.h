#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "index/index_pool.h"
#include "index/predicate.h"
#include "store/stored_table.h"

namespace pagerecord {

struct Search {
  std::vector<Predicate> predicates;  // at most one for each field
  std::optional<Predicate> row_id;    // on row numbers, as int64 keys
};

// How the rows of a query were found.
struct SearchCounts {
  uint64_t groups_by_index = 0;
  uint64_t groups_scanned = 0;
};

// Walks, in order, the rows that may satisfy a search: from the indexes as far as they go, and from the
// pages beyond. The rows are the same either way. All that it is given must outlive it.
class RowCursor {
 public:
  // Only rows in `scope`, which rises, are visited. It starts on the first row.
  RowCursor(const Table& table, const Rows& scope, Search search, IndexPool& indexes, SearchCounts& counts,
            const Interrupt& interrupt);

  bool done() const { return position_ == rows_.size(); }
  void Next() {
    if (++position_ == rows_.size()) NextGroup();
  }

  uint64_t row() const { return first_row_ + rows_[position_]; }
  const RowGroup& group() const { return *group_; }
  uint32_t row_in_group() const { return rows_[position_]; }

 private:
  void StartPart();
  void NextGroup();
  void SkipToWork();
  void Visit(uint64_t number);
  bool InScope(uint64_t row) const;
  uint64_t ScopeBelow(uint64_t row) const;

  std::vector<Table::Part> parts_;
  const Rows& scope_;
  Search search_;
  IndexPool& indexes_;
  SearchCounts& counts_;
  const Interrupt& interrupt_;

  size_t part_ = 0;
  uint64_t next_group_ = 0;
  uint64_t end_group_ = 0;
  std::vector<uint64_t> hits_;     // from the part's indexes; sorted
  std::vector<uint64_t> covered_;  // for each shard, the groups that `hits_` answers for
  uint64_t all_covered_ = 0;       // the least of those

  std::shared_ptr<const RowGroup> group_;
  uint64_t first_row_ = 0;
  std::vector<uint32_t> rows_;
  size_t position_ = 0;
};

}  // namespace pagerecord
