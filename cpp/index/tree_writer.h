// Writes SQLite's B-trees from sorted records, page by page: ten times as quick as inserting them.
// The layout is that of sqlite.org/fileformat2.html. No record may need an overflow page.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>

#include "base/buffer.h"
#include "index/checked_database.h"

namespace pagerecord {

// Of a record's values, if they are numbers or times. So many always fit within a page.
constexpr size_t kMostTreeValues = 64;

// Adds pages to a database that SQLite has committed and does not use again. It must outlive this.
class PageAppender {
 public:
  explicit PageAppender(const CheckedDatabase& database);

  // Returns the page's number.
  uint32_t Append(const uint8_t* page);
  void Replace(uint32_t number, const uint8_t* page) const;

  // Writes what is held back, and the new size into the header.
  void Finish();

 private:
  void Flush();

  const CheckedDatabase& database_;
  uint64_t offset_;
  Buffer held_;
};

class TreeWriter {
 public:
  enum class Kind : uint8_t { kTable, kIndex };

  // `root` is the page of an empty tree.
  TreeWriter(PageAppender& pages, Kind kind, uint32_t root);

  // A table's rows come by rising id, which is not among the values. An index's come in its order, and end
  // with the id.
  void Add(int64_t id, std::span<const SqlValue> values);
  void Finish();

 private:
  // The page that is being filled at one height.
  struct Level {
    std::array<uint8_t, kIndexPageSize> page{};
    size_t cells = 0;
    size_t start = 0;      // of its cells, which grow down from the end
    size_t last_size = 0;  // of its last cell
  };

  void AddCell(size_t height, Bytes cell);
  void Split(size_t height);
  const uint8_t* Close(size_t height, uint32_t right_child);

  PageAppender& pages_;
  Kind kind_;
  uint32_t root_;
  int64_t last_id_ = 0;
  std::deque<Level> levels_;
};

}  // namespace pagerecord
