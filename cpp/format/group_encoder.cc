#include "format/group_encoder.h"

#include <algorithm>

#include "base/crc32c.h"
#include "format/footer.h"

namespace pagerecord {
namespace {

// Reading one row verifies the whole head of its page, so heads are about this small.
constexpr size_t kHeadTarget = 8192;

uint8_t ChoosePageShift(const Field& field, const GroupBuilder::Column& column, size_t rows) {
  size_t per_row = field.width();
  if (field.layout() == Layout::kText) per_row = 4 + column.values.size() / rows;
  if (field.layout() == Layout::kBlock) per_row = BlockStride(field);
  const auto shift = static_cast<uint8_t>(std::bit_width(std::max<size_t>(kHeadTarget / per_row, 1)) - 1);
  return std::min(shift, kMaxPageShift);
}

// Encodes the pages of one column.
class ChunkEncoder {
 public:
  ChunkEncoder(const Field& field, const GroupBuilder::Column& column, size_t rows, Buffer& heads)
      : field_(field), column_(column), is_null_(column.is_null), heads_(heads) {
    is_null_.resize(rows);
  }

  PageEntry EncodePage(size_t begin, size_t end, Statistics& statistics) {
    const size_t start = heads_.size();
    PageEntry page;
    page.rows = static_cast<uint16_t>(end - begin);
    if (field_.layout() == Layout::kFixed) {
      const Bytes values = column_.values.bytes().subspan(begin * field_.width(), page.rows * field_.width());
      heads_.Append(values);
      statistics.AddFixed(field_, values.data(), &is_null_[begin], page.rows);
    } else {
      const Bytes values = Values(begin, end);
      heads_.Put<uint32_t>(0);
      for (size_t row = begin; row < end; ++row) {
        Describe(row, statistics);
        heads_.Put(column_.ends[row] - Start(begin));
      }
      if (field_.layout() == Layout::kText) {
        heads_.Append(values);
      } else {
        page.body_size = static_cast<uint32_t>(values.size());
        statistics.bytes = values.size();
      }
    }
    page.has_nulls = statistics.nulls != 0;
    if (page.has_nulls) PutValidity(begin, page);
    page.head_size = static_cast<uint32_t>(heads_.size() - start);
    page.crc = Crc32c(heads_.bytes().subspan(start));
    return page;
  }

 private:
  uint32_t Start(size_t row) const { return row == 0 ? 0 : column_.ends[row - 1]; }
  Bytes Values(size_t begin, size_t end) const {
    return column_.values.bytes().subspan(Start(begin), Start(end) - Start(begin));
  }

  void Describe(size_t row, Statistics& statistics) {
    statistics.nulls += is_null_[row];
    if (field_.layout() == Layout::kBlock) {
      heads_.Put(Crc32c(Values(row, row + 1)));
      const size_t free = field_.free_dimensions();
      for (size_t i = 0; i < free; ++i) heads_.Put(column_.dimensions[row * free + i]);
    } else if (is_null_[row] == 0) {
      const std::string_view text = AsText(Values(row, row + 1));
      statistics.AddText(text.substr(0, kTextBoundSize));
      statistics.bytes += text.size() - std::min(text.size(), kTextBoundSize);
    }
  }

  void PutValidity(size_t begin, const PageEntry& page) {
    uint8_t* bits = heads_.Extend(ValiditySize(page));
    std::memset(bits, 0, ValiditySize(page));
    for (size_t i = 0; i < page.rows; ++i) {
      if (is_null_[begin + i] == 0) bits[i / 8] |= static_cast<uint8_t>(1U << (i % 8));
    }
  }

  const Field& field_;
  const GroupBuilder::Column& column_;
  std::vector<uint8_t> is_null_;
  Buffer& heads_;
};

}  // namespace

EncodedGroup EncodeGroup(const GroupBuilder& builder) {
  const Schema& schema = builder.schema();
  const size_t rows = builder.rows();
  EncodedGroup group;
  group.statistics.resize(schema.size());
  Footer footer;
  footer.chunks.resize(schema.size());
  std::vector<Statistics> page_statistics;
  uint64_t body_bytes = 0;
  for (const bool block : {false, true}) {
    for (size_t field = 0; field < schema.size(); ++field) {
      if ((schema[field].layout() == Layout::kBlock) != block) continue;
      const GroupBuilder::Column& column = builder.column(field);
      Chunk& chunk = footer.chunks[field];
      chunk.first_page = static_cast<uint32_t>(footer.pages.size());
      chunk.page_shift = ChoosePageShift(schema[field], column, rows);
      ChunkEncoder encoder(schema[field], column, rows, group.heads);
      const size_t step = size_t{1} << chunk.page_shift;
      for (size_t row = 0; row < rows; row += step, ++chunk.page_count) {
        Statistics& statistics = page_statistics.emplace_back();
        footer.pages.push_back(encoder.EncodePage(row, std::min(row + step, rows), statistics));
        group.statistics[field].Merge(statistics);
      }
      if (block) {
        group.bodies.push_back(column.values.bytes());
        body_bytes += column.values.size();
      }
    }
  }
  group.footer_extent =
      EncodeFooter(schema, footer, page_statistics, group.footer, group.heads.size() + body_bytes);
  return group;
}

}  // namespace pagerecord
