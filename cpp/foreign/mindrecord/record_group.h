#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "foreign/mindrecord/header.h"
#include "foreign/mindrecord/records.h"
#include "store/group.h"

namespace pagerecord::mindrecord {

enum class Side : uint8_t { kRaw, kBlob };

// The rows of one blob page. The .db is never trusted: on first use of a side, the lengths of its records
// are followed from the first to the last, and must add up to what the header says.
// With no checksums to go by, it checks every length, tag, name and count instead.
class RecordGroup final : public Group {
 public:
  // A record's payload, within its page.
  struct Place {
    uint32_t offset;
    uint32_t size;
  };

  // It keeps the place of every 2^`shift`-th record. The shape and the file must outlive it.
  RecordGroup(const RecordShape& shape, const SetHeader& set, const DataFile& file, const GroupPages& pages,
              uint64_t first_id, int shift);
  ~RecordGroup() override;
  RecordGroup(const RecordGroup&) = delete;
  RecordGroup& operator=(const RecordGroup&) = delete;

  Place Find(Side side, uint32_t row) const;

  void Plan(std::span<const Cell> cells, std::span<const uint32_t> fields, std::span<Column> columns,
            size_t first) const override;
  void Read(size_t field, uint32_t row, const Source& source, uint8_t* to) const override;

 private:
  using Marks = std::vector<uint32_t>;  // where records start in the page, and where the last one ends
  struct Records {
    Stretch stretch;
    uint64_t page_offset = 0;  // in the file
    int shift = 0;
    bool sparse = false;  // its records are so large that a system call is the cheaper look at one
    mutable std::atomic<const Marks*> marks{nullptr};  // owned
  };

  const Records& records(Side side) const { return sides_[static_cast<size_t>(side)]; }
  const Marks& MarksOf(Side side) const;
  static void WalkTogether(std::span<const Cell> cells, Side side);
  uint64_t Peek(const Records& side, uint32_t offset, size_t width) const;
  Source SourceAt(const Records& side, uint32_t offset, uint32_t size) const;

  // `columns` has an item for each field, null unless it is wanted. `at` is the row in the columns.
  void PlanRaw(uint32_t row, std::span<Column* const> columns, size_t at, Buffer& scratch) const;
  void PlanBlob(uint32_t row, std::span<Column* const> columns, size_t at) const;
  void PlanValue(uint32_t row, size_t field, const Place& place, Column& column, size_t at) const;

  [[noreturn]] void FailValue(size_t field, uint32_t row, const std::string& fault) const;
  [[noreturn]] void FailWalk(Side side) const;

  const RecordShape& shape_;
  uint64_t first_id_;
  uint32_t rows_;
  std::array<Records, 2> sides_;
};

}  // namespace pagerecord::mindrecord
