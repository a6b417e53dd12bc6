#include "index/key_sorter.h"

#include <algorithm>
#include <cerrno>
#include <numeric>
#include <queue>
#include <vector>

#include "base/error.h"

namespace pagerecord {
namespace {

constexpr int kDigitBits = 11;
constexpr size_t kPieceItems = 4096;

}  // namespace

// By one digit after another, from the lowest, over the bits in which the keys differ.
std::span<const KeySorter::Item> KeySorter::Sort() {
  const size_t count = items_.size() / sizeof(Item);
  if (count == 0) return {};
  const auto [low, high] = std::ranges::minmax(std::span(items_.as<Item>(), count), {}, &Item::key);
  Buffer other(items_.size());
  for (int shift = 0; shift < static_cast<int>(std::bit_width(high.key - low.key)); shift += kDigitBits) {
    const std::span from(items_.as<const Item>(), count);
    const auto digit = [shift, lowest = low.key](const Item& item) {
      return (item.key - lowest) >> shift & ((1U << kDigitBits) - 1);
    };
    std::vector<uint32_t> places(size_t{1} << kDigitBits);
    for (const Item& item : from) ++places[digit(item)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const Item& item : from) other.as<Item>()[places[digit(item)]++] = item;
    std::swap(items_, other);
  }
  return {items_.as<Item>(), count};
}

void KeySorter::Spill() {
  if (!spilled_) {
    files_.Remove(scratch_);
    spilled_ = files_.Open(scratch_, OpenMode::kCreate);
  }
  const size_t count = Sort().size();
  try {
    spilled_->Write(spilled_items_ * sizeof(Item), items_.bytes());
  } catch (const Error&) {
    files_.Remove(scratch_);
    throw;
  }
  // Not before the first write, from which on the file stays open.
  if (spilled_items_ == 0) files_.Remove(scratch_);
  spilled_items_ += count;
  items_.Resize(0);
}

void KeySorter::Finish(const Take& take) {
  if (spilled_) {
    Spill();
    return Merge(take);
  }
  for (std::span rest = Sort(); !rest.empty(); rest = rest.subspan(std::min(rest.size(), kPieceItems))) {
    take(rest.first(std::min(rest.size(), kPieceItems)));
  }
}

void KeySorter::Merge(const Take& take) {
  struct Run {
    uint64_t next;
    uint64_t end;
    std::vector<Item> held;  // last first
  };
  std::vector<Run> runs;
  using Head = std::pair<uint64_t, size_t>;  // a run's next key, and its number
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto refill = [&](Run& run) {
    if (!run.held.empty() || run.next == run.end) return !run.held.empty();
    run.held.resize(std::min<uint64_t>(kPieceItems, run.end - run.next));
    const MutableBytes into(reinterpret_cast<uint8_t*>(run.held.data()), run.held.size() * sizeof(Item));
    if (spilled_->Read(run.next * sizeof(Item), into) != into.size())
      FailStorage(EIO, scratch_, ": it was cut short");
    std::ranges::reverse(run.held);
    run.next += run.held.size();
    return true;
  };
  for (uint64_t first = 0; first < spilled_items_; first += kRunItems) {
    refill(runs.emplace_back(Run{first, std::min(first + kRunItems, spilled_items_), {}}));
    heads.emplace(runs.back().held.back().key, runs.size() - 1);
  }
  std::vector<Item> merged;
  while (!heads.empty()) {
    const size_t number = heads.top().second;
    heads.pop();
    Run& run = runs[number];
    do {
      merged.push_back(run.held.back());
      run.held.pop_back();
      if (merged.size() == kPieceItems) take(std::exchange(merged, {}));
    } while (refill(run) && (heads.empty() || Head(run.held.back().key, number) < heads.top()));
    if (!run.held.empty()) heads.emplace(run.held.back().key, number);
  }
  take(merged);
}

}  // namespace pagerecord
