#include "base/permutation.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "harness.h"

namespace pagerecord::testing {
namespace {

std::vector<uint64_t> Positions(uint64_t first, size_t count) {
  std::vector<uint64_t> positions(count);
  std::iota(positions.begin(), positions.end(), first);
  return positions;
}

std::vector<uint64_t> Order(uint64_t size, uint64_t key) {
  std::vector<uint64_t> order = Positions(0, size);
  Permutation(size, key).Apply(order);
  return order;
}

TEST(PermutationIsABijection) {
  std::vector<uint64_t> sizes = Positions(0, 600);
  for (uint64_t power = 1024; power <= 131072; power *= 2)
    sizes.insert(sizes.end(), {power - 1, power, power + 1});
  for (const uint64_t size : sizes) {
    for (const uint64_t key : {uint64_t{0}, size, UINT64_MAX}) {
      std::vector<uint64_t> order = Order(size, key);
      std::ranges::sort(order);
      CHECK(order == Positions(0, size), "Size ", size, ", key ", key);
    }
  }
}

TEST(PermutationOfAHugeSizeStaysDistinctAndInRange) {
  for (const uint64_t size : {uint64_t{1} << 32, (uint64_t{1} << 62) + 1, uint64_t{INT64_MAX}}) {
    std::vector<uint64_t> values = Positions(size - 5000, 5000);
    Permutation(size, 7).Apply(values);
    std::ranges::sort(values);
    CHECK(values.back() < size && values.front() < size / 100, "Size ", size);
    CHECK(std::ranges::adjacent_find(values) == values.end(), "Size ", size);
  }
}

TEST(PermutationDependsOnKeyAndPositionAlone) {
  const std::vector<uint64_t> order = Order(1001, 5);
  CHECK(order != Order(1001, 6));
  for (uint64_t position = 0; position < order.size(); ++position) {
    uint64_t value = position;
    Permutation(1001, 5).Apply({&value, 1});
    CHECK(value == order[position], "Position ", position);
  }
}

}  // namespace
}  // namespace pagerecord::testing
