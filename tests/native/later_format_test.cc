// What a later release may write, with valid checksums, is refused by name and not taken for damage.
#include "base/crc32c.h"
#include "format/footer.h"
#include "format/group_encoder.h"
#include "harness.h"
#include "memory_file_system.h"
#include "sample_set.h"

namespace pagerecord::testing {
namespace {

void CheckPreambleRefused(size_t offset, uint32_t value, std::string_view words) {
  MemoryFileSystem files;
  WriteSet(files, 1, Sequence(0, 3));
  const auto file = files.Open(kStem, OpenMode::kUpdate);
  Buffer preamble = ReadStart(*file, kPreambleSize);
  Store(preamble.data() + offset, value);
  Store(preamble.data() + kPreambleSize - 4, Crc32c(preamble.bytes().first(kPreambleSize - 4)));
  file->Write(0, preamble.bytes());
  const size_t before = files.Fingerprint();
  CheckThrows(ErrorKind::kCorruption, words, [&] { Snapshot::Open(files, kStem); });
  CheckThrows(ErrorKind::kCorruption, words, [&] { Writer::Append(files, kStem); });
  CHECK(files.Fingerprint() == before);
}

// Changes one byte of a sealed block, and seals it again.
void Patch(Buffer& block, Extent& extent, size_t offset, uint8_t value) {
  block.data()[offset] = value;
  extent.crc = Crc32c(block.bytes().first(block.size() - kSealSize));
  Store(block.data() + block.size() - kSealSize, extent.crc);
}

void CheckFieldRefused(size_t offset, uint8_t value, std::string_view words) {
  Buffer block;
  Extent extent = EncodeDefinition({{Field("x", Type::kInt8)}, "", {}}, block, 0);
  Patch(block, extent, offset, value);
  CheckThrows(ErrorKind::kCorruption, words, [&] { DecodeDefinition(block.bytes(), extent, kStem); });
}

TEST(AnUnknownFormatVersionIsRefused) { CheckPreambleRefused(8, 99, "t.prec: unknown format version 99"); }
TEST(UnknownFeatureFlagsAreRefused) {
  CheckPreambleRefused(12, 64, "t.prec: unknown required feature flags 64");
}
TEST(AnUnknownFieldTypeIsRefused) { CheckFieldRefused(3, 200, "t.prec: unknown field type 200"); }
TEST(UnknownFieldFlagsAreRefused) { CheckFieldRefused(4, 128, "t.prec: unknown field flags 128"); }

TEST(AnUnknownPageEncodingIsRefused) {
  const Schema schema{Field("x", Type::kInt8)};
  GroupBuilder builder(schema);
  builder.AddFixed(0, int8_t{5});
  builder.EndRow();
  EncodedGroup group = EncodeGroup(builder);
  Patch(group.footer, group.footer_extent, 1, 77);
  CheckThrows(ErrorKind::kCorruption, "t.prec: unknown page encoding 77", [&] {
    DecodeFooter(schema, 1, group.heads.size(), group.footer.bytes(), group.footer_extent, kStem);
  });
}

}  // namespace
}  // namespace pagerecord::testing
