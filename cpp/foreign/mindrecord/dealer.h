#pragma once

#include <algorithm>
#include <cstdint>

namespace pagerecord::mindrecord {

// Chooses the shard of each row. Rows are read shard by shard, so a known number of them is cut into
// consecutive slices, which read back in order. The same calls always give the same files.
class Dealer {
 public:
  // `first_extra` is the shard that gets the first row left over.
  Dealer(uint32_t shards, uint32_t first_extra) : shards_(shards), next_extra_(first_extra) {}

  // Does nothing while rows that were announced earlier are still to come.
  void Expect(uint64_t rows) {
    if (announced_ && left_ > 0) return;
    Start(rows);
    announced_ = true;
  }

  uint32_t Next() {
    if (left_ == 0) {
      // Unannounced rows go in rounds that grow with their number, which keeps the shards even.
      Start(shards_ * std::clamp<uint64_t>(dealt_ / shards_ / 4, 1, kLongestSlice));
      announced_ = false;
    }
    while (slice_left_ == 0) slice_left_ = SliceOf(shard_ = (shard_ + 1) % shards_);
    --slice_left_;
    --left_;
    ++dealt_;
    return shard_;
  }

 private:
  static constexpr uint64_t kLongestSlice = 1024;

  void Start(uint64_t rows) {
    left_ = rows;
    even_ = rows / shards_;
    extras_ = static_cast<uint32_t>(rows % shards_);
    first_extra_ = next_extra_;
    next_extra_ = (next_extra_ + extras_) % shards_;
    shard_ = 0;
    slice_left_ = SliceOf(0);
  }

  uint64_t SliceOf(uint32_t shard) const {
    return even_ + ((shard + shards_ - first_extra_) % shards_ < extras_ ? 1 : 0);
  }

  uint32_t shards_;
  uint32_t next_extra_;
  uint32_t first_extra_ = 0;
  uint32_t extras_ = 0;
  uint64_t even_ = 0;
  uint32_t shard_ = 0;
  uint64_t slice_left_ = 0;
  uint64_t left_ = 0;
  uint64_t dealt_ = 0;
  bool announced_ = false;
};

}  // namespace pagerecord::mindrecord
