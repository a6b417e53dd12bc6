#include "store/table.h"

#include "io/guarded_mapping.h"

namespace pagerecord {

void BeginPass(const Table& table) {
  RenewMappingGuard();
  for (const Table::Part& part : table.parts()) part.table->Refresh();
}

}  // namespace pagerecord
