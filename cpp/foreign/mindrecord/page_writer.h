#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "foreign/mindrecord/header.h"
#include "foreign/mindrecord/records.h"
#include "io/file.h"

namespace pagerecord::mindrecord {

// Adds records to one shard: to its last pages while they have room, then to new ones. It never writes to
// bytes that the header on disk refers to. Nothing here syncs or commits.
class PageWriter {
 public:
  // `set` must outlive it. `header` is the one on disk, or empty for a new file.
  PageWriter(const SetHeader& set, std::unique_ptr<File> file, std::string header, PageList pages)
      : set_(&set), file_(std::move(file)), header_(std::move(header)), pages_(std::move(pages)) {}

  const std::string& header() const { return header_; }
  File& file() const { return *file_; }
  const PageList& pages() const { return pages_; }

  // Each record fits a page. Returns whether they have started a group.
  bool Add(const Record& raw, const Record& blob);

  // Writes what Add holds back.
  void Flush();

  // Rollback undoes all since the first Add after Mark.
  void Mark() { undo_.reset(); }
  void Rollback();

  // MindSpore takes no lock. Throws kStale if it has written to the file, as does all that writes here.
  void RequireUnchanged() const;

  // Cuts off whatever follows the last record, or without rows the header of this size.
  void Trim(uint64_t header_bytes);

 private:
  // Bytes that are yet to be written at an offset.
  struct Held {
    uint64_t offset = 0;
    Buffer bytes;
  };
  struct Undo {
    size_t groups;
    uint32_t page_count;
    GroupPages last;
  };

  void Append(const Record& record, Stretch& stretch, Held& held);
  void Write(Held& held);

  const SetHeader* set_;
  std::unique_ptr<File> file_;
  std::string header_;
  PageList pages_;
  Held raw_;
  Held blob_;
  std::optional<Undo> undo_;
};

}  // namespace pagerecord::mindrecord
