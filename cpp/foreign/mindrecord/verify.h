#pragma once

#include "foreign/mindrecord/record_table.h"

namespace pagerecord::mindrecord {

// Reads every value through new handles, goes on past damage, and compares each .db with its shard.
// One warning always says what the format leaves unchecked.
Findings Verify(FileSystem& files, const RecordTable& table, const Interrupt& interrupt);

}  // namespace pagerecord::mindrecord
