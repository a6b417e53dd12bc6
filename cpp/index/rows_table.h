// The virtual table `rows`, through which SQL sees a Table: `_row_id`, then some scalar fields.
#pragma once

#include <cstdint>
#include <vector>

#include "index/row_cursor.h"
#include "index/sqlite.h"

namespace pagerecord {

struct RowsTable {
  const Table* table = nullptr;
  std::vector<uint32_t> fields;
  IndexPool indexes;
  // For the statement that is running.
  Rows scope;
  const Interrupt* interrupt = nullptr;
  SearchCounts counts;
};

// `rows` must outlive the connection.
void AttachRowsTable(const Connection& connection, RowsTable& rows);

}  // namespace pagerecord
