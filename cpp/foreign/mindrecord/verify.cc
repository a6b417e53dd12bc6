#include "foreign/mindrecord/verify.h"

#include <algorithm>

#include "foreign/mindrecord/database.h"
#include "foreign/mindrecord/journal.h"
#include "store/gather.h"
#include "store/verify.h"

namespace pagerecord::mindrecord {
namespace {

constexpr uint64_t kStepRows = 1024;
constexpr uint64_t kStepBytes = 8 << 20;
// Of one group. Beyond that a page is ruined, and more lines tell nothing new.
constexpr size_t kMostLines = 100;

void VerifyGroup(const RecordTable& table, const Rows& rows, const Interrupt& interrupt,
                 std::vector<std::string>& damage) {
  Cell cell{};
  Pins pins;
  table.Locate(rows.Slice(0, 1), &cell, pins);
  const auto& group = static_cast<const RecordGroup&>(*cell.group);
  std::vector<uint32_t> fields;
  for (const Side side : {Side::kRaw, Side::kBlob}) {
    if (!Attempt(damage, [&] { group.Find(side, 0); })) continue;
    for (uint32_t field = 0; field < table.schema().size(); ++field) {
      if ((table.schema()[field].layout() == Layout::kBlock) == (side == Side::kBlob))
        fields.push_back(field);
    }
  }
  Gather gather;
  const size_t most = damage.size() + kMostLines;
  uint64_t singly_until = 0;
  for (uint64_t done = 0; done < rows.count && damage.size() < most;) {
    interrupt();
    uint64_t count = done < singly_until ? 1 : std::min(kStepRows, rows.count - done);
    std::vector<std::string> found;
    const bool whole = Attempt(found, [&] {
      gather.Plan(table, rows.Slice(done, count), fields);
      count = gather.RowsWithin(kStepBytes);
      gather.Copy(count);
    });
    if (!whole && count > 1) {
      singly_until = done + count;
      continue;
    }
    if (!whole && (damage.empty() || damage.back() != found[0])) damage.push_back(found[0]);
    done += count;
  }
}

}  // namespace

Findings Verify(FileSystem& files, const RecordTable& table, const Interrupt& interrupt) {
  const auto fresh = RecordTable::Reopen(files, table.address(), false);
  // The .db files are of the newest rows, which an append may have added to.
  const bool alone = table.files().size() < table.header().shard_names.size();
  const auto newest = RecordTable::Open(files, table.files()[0].path, {.alone = alone, .as_written = true});
  Findings findings;
  findings.warnings.push_back(
      table.files()[0].path +
      ": MindRecord has no checksums: lengths, offsets, names and types are checked, but a changed byte "
      "within a number, a text or a blob cannot be detected, nor can a shard from another copy of the set");
  for (size_t number = 0; number < fresh->files().size(); ++number) {
    const RecordTable::Shard& shard = fresh->files()[number];
    const size_t before = findings.damage.size();
    for (const GroupPages& pages : shard.pages.groups) {
      const Rows rows{pages.rows, static_cast<int64_t>(shard.first_row + pages.first_row)};
      if (rows.count > 0) VerifyGroup(*fresh, rows, interrupt, findings.damage);
    }
    if (findings.damage.size() > before || number >= newest->files().size()) continue;
    const bool in_order = Attempt(findings.warnings, [&] {
      CheckDatabase(files, *newest, number, interrupt);
      if (std::ranges::count(newest->header().shard_names, BaseName(shard.path)) == 0) {
        Fail(ErrorKind::kCorruption, shard.path, ": the file was renamed");
      }
    });
    if (!in_order)
      findings.warnings.back() += "; only MindSpore needs it right, and `pagerecord reindex` sees to that";
  }
  return findings;
}

}  // namespace pagerecord::mindrecord
