#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/crc32c.h"

namespace pagerecord {

// Numbers the distinct texts of one page, in the order in which they come. They must outlive it.
class Dictionary {
 public:
  // It takes at most `most` entries, which is below 2^16.
  explicit Dictionary(size_t most) : most_(most), slots_(std::bit_ceil(2 * most + 2)) {}

  // False if the text is new and there is no room.
  bool Add(std::string_view text) {
    for (size_t slot = Crc32c(AsBytes(text));; ++slot) {
      uint16_t& held = slots_[slot & (slots_.size() - 1)];
      if (held == 0) {
        if (entries_.size() == most_) return false;
        entries_.push_back(text);
        held = static_cast<uint16_t>(entries_.size());
        bytes_ += text.size();
      } else if (entries_[held - 1] != text) {
        continue;
      }
      codes_.push_back(static_cast<uint16_t>(held - 1));
      return true;
    }
  }

  const std::vector<std::string_view>& entries() const { return entries_; }
  const std::vector<uint16_t>& codes() const { return codes_; }
  size_t bytes() const { return bytes_; }

 private:
  size_t most_;
  std::vector<uint16_t> slots_;  // a code plus one
  std::vector<std::string_view> entries_;
  std::vector<uint16_t> codes_;
  size_t bytes_ = 0;
};

}  // namespace pagerecord
