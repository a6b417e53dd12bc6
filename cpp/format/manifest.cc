#include "format/manifest.h"

#include <algorithm>

#include "format/footer.h"

namespace pagerecord {
namespace {

constexpr std::string_view kManifestTag = "MANI";
constexpr std::string_view kRunTag = "GRPS";
constexpr size_t kGroupEntrySize = 40;

}  // namespace

Extent EncodeManifest(const Manifest& manifest, Buffer& out, uint64_t origin) {
  Encoder to(out);
  to.U64(manifest.version);
  to.Raw(manifest.commit);
  to.Raw(manifest.parent.commit);
  to.Reference(manifest.parent.manifest);
  to.Reference(manifest.definition);
  for (const uint64_t size : std::span(manifest.shard_sizes).subspan(1)) to.Varint(size);
  to.Varint(manifest.runs.size());
  for (const Run& run : manifest.runs) {
    to.Varint(run.groups);
    to.Varint(run.rows);
    to.Reference(run.extent);
  }
  to.String(manifest.statistics);
  return to.Seal(kManifestTag, origin);
}

Manifest DecodeManifest(Bytes block, const CommitRecord& record, uint32_t shard_count,
                        const std::string& path) {
  Decoder in = Decoder::Unseal(block, record.manifest, kManifestTag, path, "manifest");
  const auto earlier_block = [&] {
    const Extent extent = in.Reference();
    in.Require(extent.end() <= record.manifest.offset, "it refers to a block that follows it");
    return extent;
  };
  Manifest manifest;
  manifest.version = in.U64();
  manifest.commit = in.Identifier();
  in.Require(manifest.version == record.version && manifest.version > 0 && manifest.commit == record.commit,
             "it belongs to another commit");
  manifest.parent.version = manifest.version - 1;
  manifest.parent.commit = in.Identifier();
  manifest.parent.manifest = earlier_block();
  manifest.definition = earlier_block();
  manifest.shard_sizes.push_back(record.manifest.end());
  for (uint32_t shard = 1; shard < shard_count; ++shard) manifest.shard_sizes.push_back(in.Varint());
  for (const uint64_t size : manifest.shard_sizes) in.Require(size >= kHeaderSize, "a shard is too short");
  for (size_t count = in.Count(18); count > 0; --count) {
    Run run{.first_group = manifest.groups(), .first_row = manifest.rows(), .extent = {}};
    const uint64_t groups = in.Varint();
    run.rows = in.Varint();
    run.extent = earlier_block();
    in.Require(groups >= 1 && groups <= kMaxRunGroups &&
                   run.extent.size >= groups * kGroupEntrySize + kSealSize && run.rows >= groups &&
                   run.rows <= groups * kMaxGroupRows,
               "a run's counts do not fit its size");
    run.groups = static_cast<uint32_t>(groups);
    manifest.runs.push_back(run);
  }
  in.Require(manifest.groups() <= record.manifest.offset / kGroupEntrySize,
             "it counts more groups than it lists");
  manifest.statistics = in.String();
  in.RequireEnd();
  return manifest;
}

Extent EncodeRun(std::span<const GroupEntry> groups, Buffer& out, uint64_t origin) {
  Encoder to(out);
  for (const GroupEntry& group : groups) {
    to.U32(group.rows);
    to.U32(group.shard);
    to.U64(group.offset);
    to.Reference(group.footer);
    to.U64(group.lineage);
  }
  if (std::ranges::any_of(groups, [](const GroupEntry& group) { return !group.bounds.empty(); })) {
    for (const GroupEntry& group : groups) {
      to.Varint(group.bounds.size());
      for (const GroupBounds& bounds : group.bounds) {
        to.Varint(bounds.field);
        to.U64(bounds.low);
        to.U64(bounds.high);
      }
    }
  }
  return to.Seal(kRunTag, origin);
}

std::vector<GroupEntry> DecodeRun(Bytes block, const Run& run, const Manifest& manifest,
                                  const std::string& path) {
  Decoder in = Decoder::Unseal(block, run.extent, kRunTag, path, "list of row groups");
  std::vector<GroupEntry> groups(run.groups);
  uint64_t row = run.first_row;
  for (GroupEntry& group : groups) {
    group.first_row = row;
    group.rows = in.U32();
    group.shard = in.U32();
    group.offset = in.U64();
    group.footer = in.Reference();
    group.lineage = in.U64();
    in.Require(group.rows >= 1 && group.rows <= kMaxGroupRows, "a group's row count is out of range");
    in.Require(group.shard < manifest.shard_sizes.size() && group.offset >= kHeaderSize &&
                   group.offset <= group.footer.offset &&
                   group.footer.end() <= manifest.shard_sizes[group.shard],
               "a group lies outside its shard");
    row += group.rows;
  }
  in.Require(row == run.first_row + run.rows, "its rows do not add up");
  if (in.remaining() == 0) return groups;
  for (GroupEntry& group : groups) {
    group.bounds.resize(in.Count(17));
    for (GroupBounds& bounds : group.bounds)
      bounds = {static_cast<uint32_t>(in.Varint()), in.U64(), in.U64()};
  }
  in.RequireEnd();
  return groups;
}

std::string EncodeSetStatistics(const Schema& schema, const std::vector<Statistics>& statistics) {
  Buffer out;
  Encoder to(out);
  for (size_t field = 0; field < schema.size(); ++field) statistics[field].Encode(schema[field], to);
  return std::string(AsText(out.bytes()));
}

std::vector<Statistics> DecodeSetStatistics(const Schema& schema, const Manifest& manifest,
                                            const std::string& path) {
  Decoder in(AsBytes(manifest.statistics), path, "manifest");
  std::vector<Statistics> statistics;
  statistics.reserve(schema.size());
  for (const Field& field : schema) statistics.push_back(Statistics::Decode(field, in));
  in.RequireEnd();
  return statistics;
}

}  // namespace pagerecord
