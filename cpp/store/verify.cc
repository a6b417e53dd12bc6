#include "store/verify.h"

#include <algorithm>
#include <array>

#include "base/thread_pool.h"
#include "store/row_group.h"

namespace pagerecord {
namespace {

using Lines = std::vector<std::string>;

void VerifyPage(const RowGroup& group, const Field& type, size_t field, uint32_t first_row, Lines& damage) {
  RowGroup::Place place = group.Find(field, first_row);
  if (type.layout() == Layout::kFixed) return;
  Buffer scratch;
  std::array<int64_t, kMaxDimensions> shape{};
  for (; place.row < place.page.entry->rows; ++place.row) {
    if (place.IsNull()) continue;
    if (type.layout() == Layout::kText) {
      group.Text(field, place);
      continue;
    }
    const Source value = group.Block(field, place, shape.data());
    scratch.Resize(0);
    scratch.Resize(value.size);
    Attempt(damage, [&] { group.Read(field, first_row + place.row, value, scratch.data()); });
  }
}

void VerifyGroup(const Snapshot& snapshot, const GroupEntry& entry, Lines& damage) {
  Attempt(damage, [&] {
    const RowGroup group(snapshot.schema(), snapshot.shard(entry.shard), entry);
    for (size_t field = 0; field < snapshot.schema().size(); ++field) {
      group.PageStatistics(field);
      for (uint32_t row = 0; row < entry.rows; row += uint32_t{1} << group.chunk(field).page_shift) {
        Attempt(damage, [&] { VerifyPage(group, snapshot.schema()[field], field, row, damage); });
      }
    }
  });
}

void VerifyHeader(const Shard& shard, Lines& warnings) {
  for (size_t i = 0; i < shard.header().records.size(); ++i) {
    if (shard.header().records[i]) continue;
    warnings.push_back(Concat(shard.path(), ": checksum mismatch in commit record ", i == 0 ? "A" : "B",
                              "; its twin is in use, and the next append repairs it"));
  }
  if (!shard.header().padding_is_zero)
    warnings.push_back(shard.path() + ": unused bytes of the header have changed");
}

// The blocks that only earlier commits use.
void VerifyHistory(const Snapshot& snapshot, const Interrupt& interrupt) {
  const Shard& shard = snapshot.shard(0);
  for (Manifest later = snapshot.manifest(); later.version > 1;) {
    interrupt();
    Manifest earlier = snapshot.ReadManifest(later.parent);
    if (earlier.definition != later.definition) {
      DecodeDefinition(shard.ReadBlock(earlier.definition).bytes(), earlier.definition, shard.path());
    }
    for (size_t i = 0; i < earlier.runs.size(); ++i) {
      const Run& run = earlier.runs[i];
      if (i < later.runs.size() && later.runs[i].extent == run.extent) continue;
      DecodeRun(shard.ReadBlock(run.extent).bytes(), run, earlier, shard.path());
    }
    later = std::move(earlier);
  }
}

}  // namespace

Findings Verify(const Snapshot& snapshot, const Interrupt& interrupt) {
  const auto fresh = Snapshot::Reopen(snapshot.files(), snapshot.location(), snapshot.record().version,
                                      snapshot.record().commit);
  Findings findings;
  std::vector<bool> usable(fresh->shard_count());
  for (uint32_t shard = 0; shard < fresh->shard_count(); ++shard) {
    usable[shard] = Attempt(findings.damage, [&] { VerifyHeader(fresh->shard(shard), findings.warnings); });
  }
  for (size_t run = 0; run < fresh->manifest().runs.size(); ++run) {
    if (!Attempt(findings.damage, [&] { fresh->run(run); })) continue;
    for (std::span<const GroupEntry> rest = fresh->run(run); !rest.empty();) {
      interrupt();
      std::vector<Lines> damage(std::min(rest.size(), 4 * ThreadCount()));
      ParallelFor(damage.size(), [&](size_t i) {
        if (usable[rest[i].shard]) VerifyGroup(*fresh, rest[i], damage[i]);
      });
      for (const Lines& lines : damage)
        findings.damage.insert(findings.damage.end(), lines.begin(), lines.end());
      rest = rest.subspan(damage.size());
    }
  }
  if (!Attempt(findings.warnings, [&] { VerifyHistory(*fresh, interrupt); })) {
    findings.warnings.back() += "; only earlier versions need it";
  }
  return findings;
}

}  // namespace pagerecord
