#include "index/predicate.h"

#include <algorithm>

namespace pagerecord {
namespace {

// A stored maximum may be the start of longer text, which is larger.
bool AboveMaximum(const Key& key, const Key& maximum) {
  if (key.number != maximum.number) return key.number > maximum.number;
  return std::string_view(key.text).substr(0, kTextBoundSize) > maximum.text;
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

bool Predicate::Passes(uint64_t number) const {
  return (!low_ || number >= low_->number) && (!high_ || number <= high_->number) &&
         (!points_ || std::ranges::binary_search(*points_, number, {}, &Key::number));
}

bool Predicate::Passes(std::string_view text) const {
  const auto text_of = [](const Key& key) { return std::string_view(key.text); };
  return (!low_ || text >= low_->text) && (!high_ || text <= high_->text) &&
         (!points_ || std::ranges::binary_search(*points_, text, {}, text_of));
}

// Calls `use` with a function that tells whether the value at a place passes.
template <typename Use>
void Predicate::WithTest(const RowGroup& group, const Use& use) const {
  if (type_->layout() == Layout::kText) {
    return use(
        [&](const RowGroup::Place& place) { return !place.IsNull() && Passes(group.Text(field_, place)); });
  }
  const size_t width = type_->width();
  WithKeyReader(type_->type(), [&](auto read) {
    use([&](const RowGroup::Place& place) { return Passes(read(place.Fixed(width))) && !place.IsNull(); });
  });
}

void Predicate::Scan(const RowGroup& group, std::vector<int64_t>& rows) const {
  const std::vector<Statistics> pages = group.PageStatistics(field_);
  WithTest(group, [&](const auto& passes) {
    for (uint32_t page = 0; page < pages.size(); ++page) {
      if (!MayMatch(pages[page])) continue;
      const uint32_t first = page << group.chunk(field_).page_shift;
      for (RowGroup::Place place = group.Find(field_, first); place.row < place.page.entry->rows;
           ++place.row) {
        if (passes(place)) rows.push_back(static_cast<int64_t>(group.entry().first_row + first + place.row));
      }
    }
  });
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
