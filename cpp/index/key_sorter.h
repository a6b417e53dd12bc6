#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/buffer.h"
#include "io/file.h"

namespace pagerecord {

// Sorts rows by key, in bounded memory. Rows with equal keys keep their order.
class KeySorter {
 public:
  struct Item {
    uint64_t key;
    int64_t id;
  };
  using Take = std::function<void(std::span<const Item>)>;

  // Many items spill to a file, which has the name `scratch` for a moment only.
  KeySorter(FileSystem& files, std::string scratch) : files_(files), scratch_(std::move(scratch)) {}

  void Add(const Item& item) {
    if (items_.size() == kRunItems * sizeof(Item)) Spill();
    items_.Put(item);
  }

  // Gives all items, some at a time.
  void Finish(const Take& take);

 private:
  static constexpr size_t kRunItems = (size_t{1} << 21) - 4096;

  std::span<const Item> Sort();
  void Spill();
  void Merge(const Take& take);

  FileSystem& files_;
  std::string scratch_;
  Buffer items_;
  std::unique_ptr<File> spilled_;  // sorted runs of kRunItems; the last may be shorter
  uint64_t spilled_items_ = 0;
};

}  // namespace pagerecord
