#include "index/predicate.h"

#include <algorithm>

#include "base/vectorized.h"
#include "format/narrowing.h"

namespace pagerecord {
namespace {

// A stored maximum may be the start of longer text, which is larger.
bool AboveMaximum(const Key& key, const Key& maximum) {
  if (key.number != maximum.number) return key.number > maximum.number;
  return std::string_view(key.text).substr(0, kTextBoundSize) > maximum.text;
}

// Appends the ids of the stored numbers from `low` to `low + span`. Most blocks have none, and are passed
// over by vector instructions.
template <typename T>
void FindInRange(const uint8_t* head, size_t count, uint64_t low, uint64_t span, int64_t first_id,
                 std::vector<int64_t>& rows) {
  constexpr size_t kBlock = 64 / sizeof(T);
  const auto passes = [head, low = static_cast<T>(low), span = static_cast<T>(span)](size_t i) {
    return static_cast<T>(Load<T>(head + i * sizeof(T)) - low) <= span;
  };
  Vectorized([&] {
    for (size_t begin = 0; begin < count; begin += kBlock) {
      if (count - begin >= kBlock) {
        T any = 0;
#pragma GCC unroll 1
        for (size_t i = begin; i < begin + kBlock; ++i) any |= static_cast<T>(passes(i));
        if (any == 0) continue;
      }
      uint64_t found = 0;
      for (size_t i = 0; i < std::min(kBlock, count - begin); ++i) found |= uint64_t{passes(begin + i)} << i;
      for (; found != 0; found &= found - 1)
        rows.push_back(first_id + static_cast<int64_t>(begin) + std::countr_zero(found));
    }
  });
}

}  // namespace

void Predicate::AtLeast(Key key) {
  if (!low_ || key > *low_) low_ = std::move(key);
}

void Predicate::AtMost(Key key) {
  if (!high_ || key < *high_) high_ = std::move(key);
}

void Predicate::OneOf(std::vector<Key> keys) {
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  if (!points_ || keys.size() < points_->size()) points_ = std::move(keys);
}

bool Predicate::MayMatch(const Statistics& statistics) const {
  if (!statistics.bounded) return false;
  if (low_ && AboveMaximum(*low_, statistics.max)) return false;
  if (high_ && *high_ < statistics.min) return false;
  if (!points_) return true;
  const auto first = std::ranges::lower_bound(*points_, statistics.min);
  return first != points_->end() && !AboveMaximum(*first, statistics.max);
}

bool Predicate::MayMatch(const GroupEntry& group) const {
  const auto bounds = std::ranges::find(group.bounds, field_, &GroupBounds::field);
  if (bounds == group.bounds.end()) return true;
  if (bounds->low > bounds->high || (low_ && Coarse(*low_) > bounds->high) ||
      (high_ && Coarse(*high_) < bounds->low))
    return false;
  if (!points_) return true;
  const auto first = std::ranges::lower_bound(*points_, bounds->low, {}, Coarse);
  return first != points_->end() && Coarse(*first) <= bounds->high;
}

bool Predicate::Passes(uint64_t number) const {
  return (!low_ || number >= low_->number) && (!high_ || number <= high_->number) &&
         (!points_ || std::ranges::binary_search(*points_, number, {}, &Key::number));
}

bool Predicate::Passes(std::string_view text) const {
  const auto text_of = [](const Key& key) { return std::string_view(key.text); };
  return (!low_ || text >= low_->text) && (!high_ || text <= high_->text) &&
         (!points_ || std::ranges::binary_search(*points_, text, {}, text_of));
}

void Predicate::ScanPage(const RowGroup& group, RowGroup::Place place, int64_t first_id,
                         std::vector<int64_t>& rows) const {
  const auto keep = [&](const auto& passes) {
    for (; place.row < place.page.entry->rows; ++place.row) {
      if (!place.IsNull() && passes()) rows.push_back(first_id + place.row);
    }
  };
  if (type_->layout() == Layout::kText) return keep([&] { return Passes(group.Text(field_, place)); });
  WithKeyReader(type_->type(), [&](auto read) {
    keep([&] {
      const uint64_t bits = place.page.Bits(place.row);
      return Passes(read(reinterpret_cast<const uint8_t*>(&bits)));
    });
  });
}

// Compares integers as they are stored. False, having done nothing, where that cannot be done.
bool Predicate::ScanNarrowed(const RowGroup::Place& place, const Statistics& bounds, int64_t first_id,
                             std::vector<int64_t>& rows) const {
  const PageEntry& page = *place.page.entry;
  if (!IsInteger(type_->type()) || points_ || page.has_nulls || !std::has_single_bit(page.width))
    return false;
  const uint64_t low = low_ ? std::max(low_->number, bounds.min.number) : bounds.min.number;
  const uint64_t high = high_ ? std::min(high_->number, bounds.max.number) : bounds.max.number;
  if (low > high) return true;
  const uint64_t stored =
      (type_->type() == Type::kUInt64 ? low : static_cast<uint64_t>(IntegerOfKey(low))) - page.base;
  const auto find = page.width == 1   ? FindInRange<uint8_t>
                    : page.width == 2 ? FindInRange<uint16_t>
                    : page.width == 4 ? FindInRange<uint32_t>
                                      : FindInRange<uint64_t>;
  find(place.page.head, page.rows, stored, high - low, first_id, rows);
  return true;
}

void Predicate::Scan(const RowGroup& group, std::vector<int64_t>& rows) const {
  const std::vector<Statistics> pages = group.PageStatistics(field_);
  for (uint32_t page = 0; page < pages.size(); ++page) {
    if (!MayMatch(pages[page])) continue;
    const uint32_t first = page << group.chunk(field_).page_shift;
    const RowGroup::Place place = group.Find(field_, first);
    const auto first_id = static_cast<int64_t>(group.entry().first_row + first);
    if (!ScanNarrowed(place, pages[page], first_id, rows)) ScanPage(group, place, first_id, rows);
  }
}

void Predicate::Filter(const Column& column, std::vector<int64_t>& rows) const {
  const auto keep = [&](const auto& passes) {
    size_t kept = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (passes(i) && !(type_->nullable() && column.is_null.data()[i] != 0)) rows[kept++] = rows[i];
    }
    rows.resize(kept);
  };
  if (type_->layout() == Layout::kText)
    return keep([&](size_t i) { return Passes(AsText(column.ValueOf(i))); });
  WithKeyReader(type_->type(), [&](auto read) {
    keep([&](size_t i) { return Passes(read(column.values.data() + i * type_->width())); });
  });
}

}  // namespace pagerecord
