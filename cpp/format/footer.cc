#include "format/footer.h"

#include <algorithm>

#include "format/narrowing.h"

namespace pagerecord {
namespace {

constexpr std::string_view kTag = "FOOT";
constexpr std::string_view kWhat = "row group footer";

void DecodeCompact(const Field& field, Decoder& in, PageEntry& page) {
  page.width = in.U8();
  if (field.layout() == Layout::kText) {
    const uint64_t entries = in.Varint();
    in.Require((page.width == 2 || page.width == 4) && entries <= page.rows,
               "a text page's sizes are invalid");
    page.entries = static_cast<uint16_t>(entries);
    return;
  }
  page.base = in.U64();
  in.Require(IsInteger(field.type()) && page.width < field.width() &&
                 (!field.is_array() || std::has_single_bit(page.width)),
             "a page is narrowed in a way that its field does not allow");
}

PageEntry DecodePageEntry(const Field& field, uint32_t rows, Decoder& in) {
  const uint8_t encoding = in.U8();
  if (encoding > kCompactEncoding) in.FailUnknown("page encoding", encoding);
  PageEntry page;
  page.rows = static_cast<uint16_t>(rows);
  page.has_nulls = in.U8() != 0;
  page.head_size = in.U32();
  page.crc = in.U32();
  if (field.layout() == Layout::kBlock) page.body_size = in.U32();
  page.width = PlainWidth(field);
  if (encoding == kCompactEncoding) DecodeCompact(field, in, page);
  const size_t frame = HeadFrameSize(field, page);
  in.Require(field.layout() == Layout::kText ? page.head_size >= frame : page.head_size == frame,
             "a page's size does not fit its rows");
  in.Require(field.nullable() || !page.has_nulls, "a field that is not nullable has nulls");
  return page;
}

// Sets each page's offsets, and returns where the last one ends.
uint64_t PlacePages(const Schema& schema, Footer& footer) {
  uint64_t offset = 0;
  for (const bool block : {false, true}) {
    for (size_t field = 0; field < schema.size(); ++field) {
      if ((schema[field].layout() == Layout::kBlock) != block) continue;
      const Chunk& chunk = footer.chunks[field];
      for (PageEntry& page : std::span(footer.pages).subspan(chunk.first_page, chunk.page_count)) {
        page.head_offset = offset;
        offset += page.head_size;
      }
    }
  }
  for (PageEntry& page : footer.pages) {
    page.body_offset = offset;
    offset += page.body_size;
  }
  return offset;
}

}  // namespace

Extent EncodeFooter(const Schema& schema, const Footer& footer, const std::vector<Statistics>& statistics,
                    Buffer& out, uint64_t origin) {
  Encoder to(out);
  Buffer summaries;
  for (size_t field = 0; field < schema.size(); ++field) {
    const Chunk& chunk = footer.chunks[field];
    summaries.Resize(0);
    Encoder summary(summaries);
    to.U8(chunk.page_shift);
    for (size_t i = chunk.first_page; i < chunk.first_page + chunk.page_count; ++i) {
      const PageEntry& page = footer.pages[i];
      const bool compact = page.width != PlainWidth(schema[field]) || page.entries != 0;
      to.U8(compact ? kCompactEncoding : kPlainEncoding);
      to.U8(page.has_nulls ? 1 : 0);
      to.U32(page.head_size);
      to.U32(page.crc);
      if (schema[field].layout() == Layout::kBlock) to.U32(page.body_size);
      if (compact) {
        to.U8(page.width);
        schema[field].layout() == Layout::kText ? to.Varint(page.entries) : to.U64(page.base);
      }
      statistics[i].Encode(schema[field], summary);
    }
    to.String(AsText(summaries.bytes()));
  }
  return to.Seal(kTag, origin);
}

Footer DecodeFooter(const Schema& schema, uint32_t rows, uint64_t data_size, Bytes block,
                    const Extent& extent, const std::string& path) {
  Decoder in = Decoder::Unseal(block, extent, kTag, path, kWhat);
  Footer footer;
  footer.chunks.reserve(schema.size());
  footer.pages.reserve(block.size() / 32);
  for (const Field& field : schema) {
    Chunk& chunk = footer.chunks.emplace_back();
    chunk.page_shift = in.U8();
    in.Require(chunk.page_shift <= kMaxPageShift, "a page has too many rows");
    chunk.first_page = static_cast<uint32_t>(footer.pages.size());
    const uint32_t step = uint32_t{1} << chunk.page_shift;
    for (uint32_t row = 0; row < rows; row += step, ++chunk.page_count) {
      footer.pages.push_back(DecodePageEntry(field, std::min(step, rows - row), in));
    }
    const Bytes statistics = AsBytes(in.String());
    chunk.statistics_offset = static_cast<uint32_t>(statistics.data() - block.data());
    chunk.statistics_size = static_cast<uint32_t>(statistics.size());
  }
  in.RequireEnd();
  in.Require(PlacePages(schema, footer) == data_size, "its pages do not fill the group");
  return footer;
}

std::vector<Statistics> DecodePageStatistics(const Field& field, const Chunk& chunk, Bytes block,
                                             const std::string& path) {
  Decoder in(block.subspan(chunk.statistics_offset, chunk.statistics_size), path, kWhat);
  std::vector<Statistics> statistics;
  statistics.reserve(chunk.page_count);
  for (size_t i = 0; i < chunk.page_count; ++i) statistics.push_back(Statistics::Decode(field, in));
  in.RequireEnd();
  return statistics;
}

}  // namespace pagerecord
