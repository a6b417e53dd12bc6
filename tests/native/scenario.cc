#include "scenario.h"

#include "index/index_builder.h"

namespace pagerecord::testing {

Trial::Trial(const Scenario& played) : scenario(played) {
  if (scenario.old_shards == 0) return;
  {
    const auto first = Writer::Create(files, kStem, scenario.old_shards, false);
    first->Define(SampleDefinition());
    rows = Sequence(0, 14);
    AddRows(*first, rows);
    const std::vector<uint32_t> changed = ledger.Commit(*first, rows);
    UpdateIndexes(*first->OpenSnapshot(), changed, [] {});
  }
  files.SyncFolderOf(kStem);
}

void Trial::Play() {
  if (scenario.new_shards == 0) {
    writer = Writer::Append(files, kStem);
  } else {
    writer = Writer::Create(files, kStem, scenario.new_shards, true);
    writer->Define(SampleDefinition());
    rows.clear();
  }
  if (scenario.commits == 0) AddRows(*writer, Sequence(500, 14));
  for (int64_t commit = 1; commit <= scenario.commits; ++commit) {
    const Numbers added = Sequence(100 * commit, 13);
    AddRows(*writer, added);
    rows.insert(rows.end(), added.begin(), added.end());
    writer->Mark();
    AddRows(*writer, Sequence(700, 6));
    writer->Rollback();
    const std::vector<uint32_t> changed = ledger.Commit(*writer, rows);
    UpdateIndexes(*writer->OpenSnapshot(), changed, [] {});
  }
}

}  // namespace pagerecord::testing
