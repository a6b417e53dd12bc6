#include "store/summarize.h"

#include <algorithm>

#include "store/gather.h"

namespace pagerecord {

Statistics Summarize(const Table& table, const Rows& rows, uint32_t field, const Interrupt& interrupt) {
  constexpr uint64_t kStepRows = 4096;
  constexpr uint64_t kStepBytes = 4 << 20;
  const Field& type = table.schema().at(field);
  Statistics statistics;
  Gather gather;
  size_t count = 0;
  for (uint64_t done = 0; done < rows.count; done += count) {
    interrupt();
    count = std::min(kStepRows, rows.count - done);
    gather.Plan(table, rows.Slice(done, count), {&field, 1});
    if (type.layout() == Layout::kText) count = gather.RowsWithin(kStepBytes);
    gather.Copy(type.layout() == Layout::kBlock ? 0 : count);
    const Column& column = gather.columns()[0];
    const uint8_t* is_null = type.nullable() ? column.is_null.data() : nullptr;
    if (type.layout() == Layout::kFixed) {
      statistics.AddFixed(type, column.values.data(), is_null, count);
      continue;
    }
    for (size_t row = 0; row < count; ++row) {
      if (is_null != nullptr && is_null[row] != 0) {
        ++statistics.nulls;
      } else if (type.layout() == Layout::kText) {
        statistics.AddText(AsText(column.ValueOf(row)));
      } else {
        statistics.bytes += column.SizeOf(row);
      }
    }
  }
  return statistics;
}

}  // namespace pagerecord
