#include "index/tree_writer.h"

#include <utility>

namespace pagerecord {
namespace {

constexpr size_t kUsableSize = kIndexPageSize - kIndexReservedBytes;
constexpr size_t kHeldBytes = 1 << 20;
constexpr size_t kChildSize = 4;
constexpr size_t kLongestText = 32;
constexpr size_t kLongestVarint = 9;
// Where the database's header has its number of pages.
constexpr size_t kPageCountOffset = 28;

size_t HeaderSize(size_t height) { return height == 0 ? 8 : 12; }

void StoreBig16(uint8_t* to, size_t value) { Store(to, __builtin_bswap16(static_cast<uint16_t>(value))); }

// For values below 2^56.
uint8_t* PutVarint(uint8_t* to, uint64_t value) {
  for (int shift = (static_cast<int>(std::bit_width(value | 1)) - 1) / 7 * 7; shift > 0; shift -= 7) {
    *to++ = static_cast<uint8_t>(value >> shift | 0x80);
  }
  *to++ = static_cast<uint8_t>(value & 0x7F);
  return to;
}

// Appends the value's bytes, after which there is room for eight more, and returns its serial type.
uint8_t PutValue(const SqlValue& value, uint8_t*& to) {
  const auto put = [&](uint64_t bits, size_t width) {
    Store(to, __builtin_bswap64(bits << (64 - 8 * width)));
    to += width;
  };
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    constexpr std::array<uint8_t, 8> kTypes{1, 2, 3, 4, 5, 5, 6, 6};
    constexpr std::array<uint8_t, 8> kWidths{1, 2, 3, 4, 6, 6, 8, 8};
    const auto extra =
        static_cast<size_t>(std::bit_width(static_cast<uint64_t>(*integer < 0 ? ~*integer : *integer))) / 8;
    put(static_cast<uint64_t>(*integer), kWidths[extra]);
    return kTypes[extra];
  }
  if (const auto* real = std::get_if<double>(&value)) {
    put(std::bit_cast<uint64_t>(*real), 8);
    return 7;
  }
  if (std::holds_alternative<std::monostate>(value)) return 0;
  const auto* text = std::get_if<std::string>(&value);
  const std::string& bytes = text != nullptr ? *text : std::get<Blob>(value).bytes;
  if (bytes.size() > kLongestText) Fail(ErrorKind::kUsage, "a value is too long for an index record");
  to = std::copy(bytes.begin(), bytes.end(), to);
  return static_cast<uint8_t>(2 * bytes.size() + (text != nullptr ? 13 : 12));
}

}  // namespace

PageAppender::PageAppender(const CheckedDatabase& database)
    : database_(database), offset_(database.file().Size()) {}

uint32_t PageAppender::Append(const uint8_t* page) {
  if (offset_ + held_.size() == kIndexLockPageOffset)
    std::memset(held_.Extend(kIndexPageSize), 0, kIndexPageSize);
  held_.Append({page, kIndexPageSize});
  const uint64_t number = (offset_ + held_.size()) / kIndexPageSize;
  if (number >= INT32_MAX) Fail(ErrorKind::kUsage, database_.file().path(), ": the index would be too large");
  if (held_.size() >= kHeldBytes) Flush();
  return static_cast<uint32_t>(number);
}

void PageAppender::Replace(uint32_t number, const uint8_t* page) const {
  database_.WritePage((number - uint64_t{1}) * kIndexPageSize, page);
}

void PageAppender::Flush() {
  if (held_.size() == 0) return;
  database_.WritePages(offset_, held_.mutable_bytes());
  if (held_.size() >= kHeldBytes) database_.file().StartWriteBack(offset_, held_.size());
  offset_ += held_.size();
  held_.Resize(0);
}

void PageAppender::Finish() {
  Flush();
  std::array<uint8_t, kIndexPageSize> first{};
  database_.ReadPage(0, first.data());
  Store(&first[kPageCountOffset], __builtin_bswap32(static_cast<uint32_t>(offset_ / kIndexPageSize)));
  Replace(1, first.data());
}

TreeWriter::TreeWriter(PageAppender& pages, Kind kind, uint32_t root)
    : pages_(pages), kind_(kind), root_(root) {
  levels_.emplace_back().start = kUsableSize;
}

void TreeWriter::Add(int64_t id, std::span<const SqlValue> values) {
  // The record goes after room for the two numbers that come before it.
  std::array<uint8_t, 3 * kLongestVarint + kMostTreeValues * (1 + kLongestText)>
      cell;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  uint8_t* record = &cell[2 * kLongestVarint];
  record[0] = static_cast<uint8_t>(1 + values.size());
  uint8_t* end = record + record[0];
  for (size_t i = 0; i < values.size(); ++i) record[1 + i] = PutValue(values[i], end);
  const auto prepend = [&](uint64_t number) {
    record -= (static_cast<int>(std::bit_width(number | 1)) + 6) / 7;
    PutVarint(record, number);
  };
  const auto size = static_cast<uint64_t>(end - record);
  if (kind_ == Kind::kTable) prepend(static_cast<uint64_t>(id));
  prepend(size);
  AddCell(0, {record, end});
  last_id_ = id;
}

void TreeWriter::AddCell(size_t height, Bytes cell) {
  if (height == levels_.size()) levels_.emplace_back().start = kUsableSize;
  Level& level = levels_[height];
  if (HeaderSize(height) + 2 * (level.cells + 1) + cell.size() > level.start) Split(height);
  level.start -= cell.size();
  level.last_size = cell.size();
  std::memcpy(&level.page[level.start], cell.data(), cell.size());
  StoreBig16(&level.page[HeaderSize(height) + 2 * level.cells++], level.start);
}

// Ends a full page, and gives its parent a cell for it. But for a table's leaves, the page's last cell moves
// up to divide it from the next. So the next page starts with the new cell, and none stays empty.
void TreeWriter::Split(size_t height) {
  Level& level = levels_[height];
  Buffer up(kChildSize);
  uint32_t right_child = 0;
  if (kind_ == Kind::kTable && height == 0) {
    std::array<uint8_t, kLongestVarint> id{};
    up.Append({id.data(), PutVarint(id.data(), static_cast<uint64_t>(last_id_))});
  } else {
    const Bytes last(&level.page[level.start], level.last_size);
    if (height > 0) right_child = __builtin_bswap32(Load<uint32_t>(last.data()));
    up.Append(last.subspan(height > 0 ? kChildSize : 0));
    level.start += level.last_size;
    --level.cells;
  }
  Store(up.data(), __builtin_bswap32(pages_.Append(Close(height, right_child))));
  level = {.start = kUsableSize};
  AddCell(height + 1, up.bytes());
}

const uint8_t* TreeWriter::Close(size_t height, uint32_t right_child) {
  Level& level = levels_[height];
  level.page[0] = static_cast<uint8_t>((kind_ == Kind::kTable ? 5 : 2) + (height == 0 ? 8 : 0));
  StoreBig16(&level.page[3], level.cells);
  StoreBig16(&level.page[5], level.start);
  if (height > 0) Store(&level.page[8], __builtin_bswap32(right_child));
  return level.page.data();
}

void TreeWriter::Finish() {
  uint32_t below = 0;
  for (size_t height = 0; height + 1 < levels_.size(); ++height) below = pages_.Append(Close(height, below));
  pages_.Replace(root_, Close(levels_.size() - 1, below));
}

}  // namespace pagerecord
