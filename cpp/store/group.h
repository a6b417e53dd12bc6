// What a format implements so that its rows can be gathered.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "store/data_file.h"

namespace pagerecord {

// Where a text or block value lies, before it is verified.
struct Source {
  const uint8_t* address;  // of its stored bytes, if they are in memory
  uint64_t offset;         // of its stored bytes in the file
  uint32_t stored_size;
  uint32_t size;  // once it is read
  uint32_t crc;
  bool present;  // false for a null
};

// One field of the gathered rows.
struct Column {
  Buffer values;   // back to back; a null is zeros if the field's size is fixed, else empty
  Buffer offsets;  // text and block fields: int64, a row's first byte in `values`, and one more for the end
  Buffer shapes;   // arrays: int64, a row's dimensions; for a null the free ones are 0
  Buffer is_null;  // nullable fields: a byte a row
  Buffer sources;  // text and block fields: a Source a row
  // Block fields: if not empty, where each row's value goes instead of into `values`; null skips it.
  std::vector<uint8_t*> targets;

  size_t SizeOf(size_t row) const {
    return static_cast<size_t>(offsets.as<int64_t>()[row + 1] - offsets.as<int64_t>()[row]);
  }
  Bytes ValueOf(size_t row) const { return {values.data() + offsets.as<int64_t>()[row], SizeOf(row)}; }

  // For the rows in order.
  void SetSource(size_t row, const Source& source) {
    sources.as<Source>()[row] = source;
    offsets.as<int64_t>()[row + 1] = offsets.as<int64_t>()[row] + source.size;
  }
};

enum class Format : uint8_t { kPageRecord, kMindRecord };

class Group;

struct Cell {
  const Group* group;
  uint32_t row;  // within the group
};

// Consecutive rows of one data file. Damage is a kCorruption error that names the file and the rows.
// Thread-safe. The file must outlive it.
class Group {
 public:
  Group(Format format, const DataFile& file) : format_(format), file_(file) {}
  virtual ~Group() = default;
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  Format format() const { return format_; }
  const DataFile& file() const { return file_; }

  // Fills in the columns from their row `first` on, but for the `values` of text and block fields.
  // The cells may be of any groups that have this one's format and schema.
  virtual void Plan(std::span<const Cell> cells, std::span<const uint32_t> fields, std::span<Column> columns,
                    size_t first) const = 0;

  // Writes a text or block value of this group to `to`, and verifies it there.
  virtual void Read(size_t field, uint32_t row, const Source& source, uint8_t* to) const = 0;

 private:
  Format format_;
  const DataFile& file_;
};

// Keeps groups in memory while cells point to them. It must not outlive their table.
using Pins = std::vector<std::shared_ptr<const Group>>;

}  // namespace pagerecord
