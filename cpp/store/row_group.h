#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "format/footer.h"
#include "format/manifest.h"
#include "store/group.h"
#include "store/shard.h"

namespace pagerecord {

// The pages of one row group. Each head is verified the first time that it is used. Damage is a
// kCorruption error that names the file, the field and the rows. Thread-safe.
// The schema and the shard must outlive it.
class RowGroup final : public Group {
 public:
  // A row's page, and its number within the page.
  struct Place {
    PageView page;
    uint32_t row;

    bool IsNull() const { return page.IsNull(row); }
    // Of a fixed-width value that is not null.
    uint64_t Key(Type type) const {
      const uint64_t bits = page.Bits(row);
      return KeyAt(type, reinterpret_cast<const uint8_t*>(&bits));
    }
  };

  // Reads the footer.
  RowGroup(const Schema& schema, const Shard& shard, const GroupEntry& entry);
  ~RowGroup() override;
  RowGroup(const RowGroup&) = delete;
  RowGroup& operator=(const RowGroup&) = delete;

  const Shard& shard() const { return shard_; }
  const GroupEntry& entry() const { return entry_; }
  const Chunk& chunk(size_t field) const { return chunks_[field]; }

  // `row` counts from the start of the group.
  Place Find(size_t field, uint32_t row) const {
    const Chunk& pages = chunks_[field];
    const Page& page = pages_[pages.first_page + (row >> pages.page_shift)];
    const uint8_t* head = page.head.load(std::memory_order_acquire);
    if (head == nullptr) [[unlikely]]
      head = LoadHead(field, page);
    return {{&page.entry, head}, row & ((uint32_t{1} << pages.page_shift) - 1)};
  }

  std::string_view Text(size_t field, const Place& place) const {
    const ValueRange range = place.page.TextRange(place.row);
    if (!range.valid) FailPage(field, place.page.entry, "invalid offsets");
    return AsText({place.page.head + range.offset, range.size});
  }

  // For a value that is not null. An array's whole shape goes to `shape`; it agrees with the size.
  Source Block(size_t field, const Place& place, int64_t* shape) const;

  void Plan(std::span<const Cell> cells, std::span<const uint32_t> fields, std::span<Column> columns,
            size_t first) const override;
  void Read(size_t field, uint32_t row, const Source& source, uint8_t* to) const override;

  std::vector<Statistics> PageStatistics(size_t field) const;

  // The most private memory that it will take.
  size_t memory() const { return memory_; }

 private:
  // One cache line.
  struct alignas(64) Page {
    // Null until verified. It points into the shard's mapping, or without one to an owned copy.
    mutable std::atomic<const uint8_t*> head{nullptr};
    PageEntry entry;
  };

  const uint8_t* LoadHead(size_t field, const Page& page) const;
  uint32_t ReadNarrowed(size_t field, uint32_t row, const Source& source, uint8_t* to) const;
  [[noreturn]] void FailPage(size_t field, const PageEntry* page, const char* fault) const;
  [[noreturn]] void FailRows(size_t field, uint64_t first, uint64_t count, const char* fault) const;

  std::vector<Chunk> chunks_;
  std::vector<Page> pages_;
  const Schema& schema_;
  const Shard& shard_;
  GroupEntry entry_;
  Buffer footer_block_;
  size_t memory_ = 0;
};

}  // namespace pagerecord
