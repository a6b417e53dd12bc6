#include "index/checked_database.h"

#include <array>

#include "base/crc32c.h"
#include "base/error.h"
#include "base/id.h"
#include "format/index_file.h"
#include "index/checked_vfs.h"
#include "store/names.h"

namespace pagerecord {
namespace {

using Page = std::array<uint8_t, kIndexPageSize>;

constexpr size_t kChecksumOffset = kIndexPageSize - kIndexReservedBytes;
constexpr size_t kSaltOffset = 60;

}  // namespace

std::unique_ptr<CheckedDatabase> CheckedDatabase::Open(std::unique_ptr<File> file, Pages pages) {
  const Buffer start = ReadStart(*file, kIndexSignatureSize);
  if (pages == Pages::kChecked && !HasIndexSignature(start.bytes()))
    Fail(ErrorKind::kCorruption, file->path(), ": not a PageRecord index");
  const uint32_t salt = pages == Pages::kChecked ? Load<uint32_t>(start.data() + kSaltOffset) : 0;
  std::unique_ptr<CheckedDatabase> database(new CheckedDatabase(std::move(file), salt, pages));
  database->Blaming([&] {
    database->Connect(SQLITE_OPEN_READONLY);
    database->connection().Execute("PRAGMA cache_size = 64");
  });
  return database;
}

std::unique_ptr<CheckedDatabase> CheckedDatabase::Create(std::unique_ptr<File> file,
                                                         const CheckedDatabase* base, Pages pages) {
  std::unique_ptr<CheckedDatabase> database(
      new CheckedDatabase(std::move(file), Load<uint32_t>(RandomId().data()), pages));
  Page page{};
  for (uint64_t offset = 0, size = base != nullptr ? base->file().Size() : 0; offset < size;
       offset += page.size()) {
    base->ReadPage(offset, page.data());
    database->WritePage(offset, page.data());
  }
  database->Connect(SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  const Connection& connection = database->connection();
  if (base == nullptr) {
    connection.Execute(Concat("PRAGMA page_size = ", kIndexPageSize));
    int reserved = database->checked_ ? kIndexReservedBytes : 0;
    connection.Check(
        sqlite3_file_control(connection.handle(), "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved));
  }
  // The file is of no use until it is complete, and its owner syncs it then. The cache bounds the sorter too.
  connection.Execute(
      Concat("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16384; ",
             "PRAGMA application_id = ", database->checked_ ? kIndexApplicationId : 0));
  return database;
}

void CheckedDatabase::Connect(int flags) { connection_ = ConnectChecked(*this, flags); }

uint32_t CheckedDatabase::Checksum(uint64_t offset, const uint8_t* page) const {
  return Crc32c({page, kChecksumOffset}, salt_ + static_cast<uint32_t>(offset / kIndexPageSize));
}

void CheckedDatabase::ReadPage(uint64_t offset, uint8_t* page) const {
  if (file_->Read(offset, {page, kIndexPageSize}) != kIndexPageSize) {
    Fail(ErrorKind::kCorruption, file_->path(), ": the index is truncated");
  }
  if (checked_ && offset != kIndexLockPageOffset &&
      Load<uint32_t>(page + kChecksumOffset) != Checksum(offset, page)) {
    Fail(ErrorKind::kCorruption, file_->path(), ": checksum mismatch in index page ",
         offset / kIndexPageSize + 1);
  }
}

void CheckedDatabase::WritePage(uint64_t offset, const uint8_t* page) const {
  auto copy = Load<Page>(page);
  WritePages(offset, copy);
}

void CheckedDatabase::WritePages(uint64_t offset, MutableBytes pages) const {
  for (size_t at = 0; checked_ && at < pages.size(); at += kIndexPageSize) {
    if (offset + at == 0) Store(&pages[kSaltOffset], salt_);
    Store(&pages[at + kChecksumOffset], Checksum(offset + at, &pages[at]));
  }
  file_->Write(offset, pages);
}

void CheckedDatabase::VerifyAllPages() const {
  Page page{};
  for (uint64_t offset = 0, size = file_->Size(); offset < size; offset += page.size())
    ReadPage(offset, page.data());
}

}  // namespace pagerecord
