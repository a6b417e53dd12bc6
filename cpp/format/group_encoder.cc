#include "format/group_encoder.h"

#include <algorithm>

#include "base/crc32c.h"
#include "format/dictionary.h"
#include "format/footer.h"
#include "format/narrowing.h"

namespace pagerecord {
namespace {

// Reading one row verifies the whole head of its page, so heads are about this small.
constexpr size_t kHeadTarget = 8192;

// The dictionary of a page must have several times fewer entries than the page has rows.
constexpr size_t kRowsPerEntry = 3;

// Encodes the pages of one column.
class ChunkEncoder {
 public:
  ChunkEncoder(const Field& field, const GroupBuilder::Column& column, size_t rows, EncodedGroup& group)
      : field_(field),
        column_(column),
        rows_(rows),
        is_null_(column.is_null),
        group_(group),
        heads_(group.heads) {
    is_null_.resize(rows);
  }

  // By what the first rows would take in a head.
  uint8_t ChoosePageShift() {
    const size_t sample = std::min(rows_, size_t{1} << kMaxPageShift);
    size_t per_row = BlockStride(field_);
    if (field_.layout() == Layout::kFixed) {
      Statistics statistics;
      statistics.AddFixed(field_, column_.values.data(), is_null_.data(), sample);
      per_row = FixedWidth(statistics);
    } else if (field_.layout() == Layout::kText) {
      Dictionary dictionary(sample / kRowsPerEntry);
      repeats_ = Fill(dictionary, 0, sample);
      // Only a short dictionary is sure to stay short in the later pages.
      per_row = repeats_ && dictionary.bytes() <= kHeadTarget && column_.values.size() / rows_ <= 64
                    ? 2
                    : 2 + column_.values.size() / rows_;
    }
    const size_t page_rows = std::max<size_t>(kHeadTarget / std::max<size_t>(per_row, 1), 1);
    return std::min(static_cast<uint8_t>(std::bit_width(page_rows) - 1), kMaxPageShift);
  }

  PageEntry EncodePage(size_t begin, size_t end, Statistics& statistics) {
    const size_t start = heads_.size();
    PageEntry page;
    page.rows = static_cast<uint16_t>(end - begin);
    page.width = PlainWidth(field_);
    if (field_.layout() == Layout::kFixed) {
      EncodeFixed(begin, page, statistics);
    } else {
      statistics.nulls = static_cast<uint64_t>(std::count(&is_null_[begin], &is_null_[begin] + page.rows, 1));
      field_.layout() == Layout::kText ? EncodeText(begin, page, statistics) : EncodeBlock(begin, page);
      statistics.bytes = Values(begin, end).size();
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

  // Appends `count` numbers of `width` bytes. Each is stored whole, and the next covers what it does not
  // need.
  template <typename Get>
  void PutNumbers(size_t count, size_t width, const Get& get) {
    uint8_t* to = heads_.Extend(count * width + sizeof(uint64_t));
    for (size_t i = 0; i < count; ++i) Store<uint64_t>(to + i * width, get(i));
    heads_.Resize(heads_.size() - sizeof(uint64_t));
  }

  // Keys differ as their values do.
  uint8_t FixedWidth(const Statistics& statistics) const {
    if (!IsInteger(field_.type())) return PlainWidth(field_);
    const uint64_t span = statistics.bounded ? statistics.max.number - statistics.min.number : 0;
    return static_cast<uint8_t>((std::bit_width(span) + 7) / 8);
  }

  void EncodeFixed(size_t begin, PageEntry& page, Statistics& statistics) {
    const size_t width = field_.width();
    const Bytes values = column_.values.bytes().subspan(begin * width, page.rows * width);
    const uint8_t* is_null = &is_null_[begin];
    statistics.AddFixed(field_, values.data(), column_.is_null.empty() ? nullptr : is_null, page.rows);
    page.width = FixedWidth(statistics);
    if (page.width == width) return heads_.Append(values);
    const uint64_t lowest = statistics.min.number;
    page.base = field_.type() == Type::kUInt64 ? lowest : static_cast<uint64_t>(IntegerOfKey(lowest));
    WithKeyReader(field_.type(), [&](auto read) {
      PutNumbers(page.rows, page.width,
                 [&](size_t i) { return is_null[i] != 0 ? 0 : read(&values[i * width]) - lowest; });
    });
  }

  bool Fill(Dictionary& dictionary, size_t begin, size_t end) const {
    for (size_t row = begin; row < end; ++row) {
      if (!dictionary.Add(AsText(Values(row, row + 1)))) return false;
    }
    return true;
  }

  void EncodeText(size_t begin, PageEntry& page, Statistics& statistics) {
    const size_t end = begin + page.rows;
    for (size_t row = begin; row < end; ++row) {
      if (is_null_[row] == 0) statistics.AddText(AsText(Values(row, row + 1)).substr(0, kTextBoundSize));
    }
    Dictionary dictionary(repeats_ ? page.rows / kRowsPerEntry : 0);
    const bool coded = repeats_ && Fill(dictionary, begin, end) &&
                       dictionary.bytes() + 2 * dictionary.entries().size() < Values(begin, end).size();
    page.width = (coded ? dictionary.bytes() : Values(begin, end).size()) <= UINT16_MAX ? 2 : 4;
    if (!coded) {
      PutNumbers(page.rows + size_t{1}, page.width,
                 [&](size_t i) { return Start(begin + i) - Start(begin); });
      return heads_.Append(Values(begin, end));
    }
    const std::vector<std::string_view>& entries = dictionary.entries();
    page.entries = static_cast<uint16_t>(entries.size());
    PutNumbers(page.rows, page.code_width(), [&](size_t i) { return dictionary.codes()[i]; });
    size_t offset = 0;
    PutNumbers(entries.size() + 1, page.width,
               [&](size_t i) { return i == 0 ? 0 : offset += entries[i - 1].size(); });
    for (const std::string_view entry : entries) heads_.Append(AsBytes(entry));
  }

  void EncodeBlock(size_t begin, PageEntry& page) {
    Bytes body = Values(begin, begin + page.rows);
    if (IsInteger(field_.type()) && page.width > 1 && !body.empty()) {
      if (const Narrowing narrowing = NarrowingOf(field_.type(), body); narrowing.width < page.width) {
        Buffer& narrowed = group_.narrowed.emplace_back(body.size() / page.width * narrowing.width);
        Narrow(body, page.width, narrowing, narrowed.data());
        body = narrowed.bytes();
        page.base = narrowing.base;
        page.width = narrowing.width;
      }
    }
    const int shrink = std::countr_zero(field_.width() / page.width);
    const auto stored_at = [&](size_t row) { return (Start(row) - Start(begin)) >> shrink; };
    const size_t free = field_.free_dimensions();
    heads_.Put<uint32_t>(0);
    for (size_t row = begin; row < begin + page.rows; ++row) {
      heads_.Put(Crc32c(body.subspan(stored_at(row), stored_at(row + 1) - stored_at(row))));
      for (size_t i = 0; i < free; ++i) heads_.Put(column_.dimensions[row * free + i]);
      heads_.Put(stored_at(row + 1));
    }
    page.body_size = static_cast<uint32_t>(body.size());
    group_.bodies.push_back(body);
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
  size_t rows_;
  std::vector<uint8_t> is_null_;
  EncodedGroup& group_;
  Buffer& heads_;
  bool repeats_ = false;  // text: its first rows make a dictionary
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
      ChunkEncoder encoder(schema[field], column, rows, group);
      chunk.page_shift = encoder.ChoosePageShift();
      const size_t step = size_t{1} << chunk.page_shift;
      for (size_t row = 0; row < rows; row += step, ++chunk.page_count) {
        Statistics& statistics = page_statistics.emplace_back();
        footer.pages.push_back(encoder.EncodePage(row, std::min(row + step, rows), statistics));
        group.statistics[field].Merge(statistics);
        body_bytes += footer.pages.back().body_size;
      }
    }
  }
  group.footer_extent =
      EncodeFooter(schema, footer, page_statistics, group.footer, group.heads.size() + body_bytes);
  return group;
}

}  // namespace pagerecord
