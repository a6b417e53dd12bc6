#pragma once

#include <cstdint>
#include <vector>

namespace pagerecord {

// The last item whose `start` is not above `value`. Without branches, since shuffled rows defeat prediction.
template <typename Item>
size_t LastAtOrBefore(const std::vector<Item>& items, uint64_t Item::* start, uint64_t value) {
  size_t low = 0;
  for (size_t count = items.size(); count > 1; count -= count / 2) {
    low += static_cast<size_t>(items[low + count / 2].*start <= value) * (count / 2);
  }
  return low;
}

}  // namespace pagerecord
