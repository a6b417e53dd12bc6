#pragma once

#include <memory>
#include <vector>

#include "store/stored_table.h"

namespace pagerecord {

// The rows of several sets, one set after another.
class JoinedTable final : public Table {
 public:
  // At least one. Throws kSchema unless all have the same fields in the same order.
  explicit JoinedTable(std::vector<std::shared_ptr<const StoredTable>> tables);

  const Schema& schema() const override { return tables_[0]->schema(); }
  uint64_t rows() const override { return rows_; }
  const std::vector<Statistics>& statistics() const override { return statistics_; }
  void Locate(const Rows& rows, Cell* cells, Pins& pins) const override;
  std::vector<Part> parts() const override { return parts_; }

 private:
  std::vector<std::shared_ptr<const StoredTable>> tables_;
  std::vector<Part> parts_;
  std::vector<Statistics> statistics_;
  uint64_t rows_ = 0;
};

}  // namespace pagerecord
