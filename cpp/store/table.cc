#include "store/table.h"

#include "io/guarded_mapping.h"

namespace pagerecord {

void BeginPass(const Table& table, bool check_shards) {
  RenewMappingGuard();
  for (const Table::Part& part : table.parts()) {
    if (check_shards) part.table->CheckShards();
    part.table->Refresh();
  }
}

}  // namespace pagerecord
