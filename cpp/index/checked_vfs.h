// SQLite's file layer over a CheckedDatabase. Only the sorter's temporary files go to the system directly.
#pragma once

#include <memory>

#include "index/checked_database.h"

namespace pagerecord {

// The database must outlive the connection.
std::unique_ptr<Connection> ConnectChecked(const CheckedDatabase& database, int flags);

}  // namespace pagerecord
