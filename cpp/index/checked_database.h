// SQLite files whose every page is verified as it is read. Plain SQLite has no checksums, and a flipped
// bit can change an answer.
//
// The last 4 bytes of each page, which the file declares as reserved so that other programs leave them
// alone, hold a CRC32C of the rest, of the page's place and of a salt. The salt is the file's
// user_version and is new with each build, so pages of two builds cannot be mixed either.
#pragma once

#include <cstdint>
#include <memory>

#include "base/error.h"
#include "index/sqlite.h"
#include "io/file.h"

namespace pagerecord {

// One thread at a time. Any damage is a kCorruption error. It takes no lock and makes no journal.
class CheckedDatabase {
 public:
  // Plain pages have no checksums. They are for the files of other programs.
  enum class Pages : uint8_t { kChecked, kPlain };

  // Read-only, for a file that no one changes.
  static std::unique_ptr<CheckedDatabase> Open(std::unique_ptr<File> file, Pages pages = Pages::kChecked);

  // Writable, in an empty file. It starts as a copy of `base`, or without one, blank.
  static std::unique_ptr<CheckedDatabase> Create(std::unique_ptr<File> file, const CheckedDatabase* base,
                                                 Pages pages = Pages::kChecked);

  const Connection& connection() const { return *connection_; }
  File& file() const { return *file_; }

  void VerifyAllPages() const;

  // Runs SQL that is known to be right, so that a complaint from SQLite is about the file.
  template <typename Action>
  void Blaming(const Action& action) const {
    try {
      action();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kQuery) throw;
      Fail(ErrorKind::kCorruption, file_->path(), ": the index is unreadable: ", error.what());
    }
  }

  // Whole pages, for SQLite's file layer. Writing fills in the checksum.
  void ReadPage(uint64_t offset, uint8_t* page) const;
  void WritePage(uint64_t offset, const uint8_t* page) const;
  void WritePages(uint64_t offset, MutableBytes pages) const;

 private:
  CheckedDatabase(std::unique_ptr<File> file, uint32_t salt, Pages pages)
      : file_(std::move(file)), salt_(salt), checked_(pages == Pages::kChecked) {}
  void Connect(int flags);
  uint32_t Checksum(uint64_t offset, const uint8_t* page) const;

  std::unique_ptr<File> file_;
  uint32_t salt_;
  bool checked_;
  std::unique_ptr<Connection> connection_;
};

constexpr size_t kIndexPageSize = 4096;
constexpr int kIndexReservedBytes = 4;
// SQLite keeps the page at 1 GiB for locks. It never writes it, so that page has no checksum.
constexpr uint64_t kIndexLockPageOffset = uint64_t{1} << 30;

}  // namespace pagerecord
