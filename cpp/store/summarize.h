#pragma once

#include <cstdint>

#include "base/error.h"
#include "store/table.h"

namespace pagerecord {

// Exact statistics of one field over some rows, from the heads of their pages. Block values are not read.
Statistics Summarize(const Table& table, const Rows& rows, uint32_t field, const Interrupt& interrupt);

}  // namespace pagerecord
