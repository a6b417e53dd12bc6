// A set whose every row follows from one number, so that a list of numbers says what it must hold.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "index/query_engine.h"
#include "store/writer.h"

namespace pagerecord::testing {

using Numbers = std::vector<int64_t>;

constexpr const char* kStem = "t.prec";

// number (int64), label (int32, indexed), name (string, nullable), data (bytes). A few rows fill a group.
Definition SampleDefinition();

// first, first + 1, ...
Numbers Sequence(int64_t first, size_t count);

void AddRows(Writer& writer, const Numbers& numbers);

// Commits, then updates the indexes. Returns a line for each index that failed.
std::vector<std::string> CommitWithIndexes(Writer& writer);

// Makes the set at kStem, or replaces it.
void WriteSet(FileSystem& files, uint32_t shards, const Numbers& numbers);

// The number of each row. Fails unless the other fields agree with it.
Numbers ReadRows(const Table& table);

// Fails unless a query on the indexed field finds exactly the right rows among `numbers`.
SearchCounts CheckQuery(const std::shared_ptr<const Table>& table, const Numbers& numbers);

}  // namespace pagerecord::testing
