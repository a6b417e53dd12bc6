#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "format/schema.h"
#include "format/statistics.h"
#include "store/row_group.h"

namespace pagerecord {

// Some rows of a table, in order: an arithmetic sequence, or a list that the caller keeps alive.
struct Rows {
  uint64_t count = 0;
  int64_t start = 0;
  int64_t step = 1;
  const int64_t* list = nullptr;

  uint64_t operator[](uint64_t i) const {
    return static_cast<uint64_t>(list != nullptr ? list[i] : start + step * static_cast<int64_t>(i));
  }

  Rows Slice(uint64_t offset, uint64_t size) const {
    return list != nullptr ? Rows{size, 0, 1, list + offset}
                           : Rows{size, static_cast<int64_t>((*this)[offset]), step};
  }
};

struct Cell {
  const RowGroup* group;
  uint32_t row;  // within the group
};

// Keeps groups in memory while cells point to them. It must not outlive their table.
using Pins = std::vector<std::shared_ptr<const RowGroup>>;

class StoredTable;

// Rows with a schema, numbered from 0, that never change. Thread-safe.
class Table {
 public:
  struct Part {
    const StoredTable* table;
    uint64_t first_row;
  };

  virtual ~Table() = default;

  virtual const Schema& schema() const = 0;
  virtual uint64_t rows() const = 0;
  // An item for each field. Text bounds may be cut.
  virtual const std::vector<Statistics>& statistics() const = 0;

  // Fills a cell for each row. Throws std::out_of_range for a row that is not there.
  virtual void Locate(const Rows& rows, Cell* cells, Pins& pins) const = 0;

  // The stored sets that it is made of, in order.
  virtual std::vector<Part> parts() const = 0;
};

// To call before a pass over all rows. It checks every shard, empty ones too, and has every page verified
// anew, so that a process that reads for weeks notices damage that came after its first look.
void BeginPass(const Table& table);

}  // namespace pagerecord
