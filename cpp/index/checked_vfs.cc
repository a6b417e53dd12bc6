#include "index/checked_vfs.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"

namespace pagerecord {
namespace {

constexpr const char* kName = "pagerecord";

struct Handle {
  sqlite3_file base;
  const CheckedDatabase* database;
  bool read_only;
};

// SQLite opens the main file within sqlite3_open_v2, on the same thread.
thread_local const CheckedDatabase* opening = nullptr;

Handle& HandleOf(sqlite3_file* file) { return *reinterpret_cast<Handle*>(file); }
const CheckedDatabase& DatabaseOf(sqlite3_file* file) { return *HandleOf(file).database; }

// Whole pages, but for parts of the first one's header.
int Read(sqlite3_file* file, void* into, int amount, sqlite3_int64 at) {
  const auto size = static_cast<size_t>(amount);
  const size_t within = static_cast<size_t>(at) % kIndexPageSize;
  const uint64_t start = static_cast<uint64_t>(at) - within;
  if (within + size > kIndexPageSize) return SQLITE_IOERR_READ;
  bool absent = false;
  const int code = GuardCallback([&] {
    std::array<uint8_t, kIndexPageSize> page{};
    absent = !HandleOf(file).read_only && start >= DatabaseOf(file).file().Size();
    if (!absent) DatabaseOf(file).ReadPage(start, page.data());
    std::memcpy(into, &page[within], size);
  });
  return absent ? SQLITE_IOERR_SHORT_READ : code;
}

int Write(sqlite3_file* file, const void* page, int amount, sqlite3_int64 at) {
  const auto offset = static_cast<uint64_t>(at);
  if (amount != kIndexPageSize || offset % kIndexPageSize != 0) return SQLITE_IOERR_WRITE;
  return GuardCallback([&] { DatabaseOf(file).WritePage(offset, static_cast<const uint8_t*>(page)); });
}

sqlite3_io_methods MakeMethods() {
  sqlite3_io_methods methods{};
  methods.iVersion = 1;
  methods.xClose = [](sqlite3_file*) { return SQLITE_OK; };
  methods.xRead = Read;
  methods.xWrite = Write;
  methods.xTruncate = [](sqlite3_file* file, sqlite3_int64 size) {
    return GuardCallback([&] { DatabaseOf(file).file().Truncate(static_cast<uint64_t>(size)); });
  };
  methods.xFileSize = [](sqlite3_file* file, sqlite3_int64* size) {
    return GuardCallback([&] { *size = static_cast<sqlite3_int64>(DatabaseOf(file).file().Size()); });
  };
  methods.xSync = methods.xLock = methods.xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; };
  methods.xCheckReservedLock = [](sqlite3_file*, int* reserved) {
    *reserved = 0;
    return SQLITE_OK;
  };
  methods.xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; };
  methods.xSectorSize = [](sqlite3_file*) { return static_cast<int>(kIndexPageSize); };
  methods.xDeviceCharacteristics = [](sqlite3_file* file) {
    return HandleOf(file).read_only ? SQLITE_IOCAP_IMMUTABLE : 0;
  };
  return methods;
}

sqlite3_vfs* system_vfs = nullptr;

int Open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* granted) {
  static const sqlite3_io_methods kMethods = MakeMethods();
  if (name == nullptr) return system_vfs->xOpen(system_vfs, name, file, flags, granted);
  file->pMethods = nullptr;
  if ((flags & SQLITE_OPEN_MAIN_DB) == 0 || opening == nullptr) return SQLITE_CANTOPEN;
  HandleOf(file) = {{&kMethods}, std::exchange(opening, nullptr), (flags & SQLITE_OPEN_READONLY) != 0};
  if (granted != nullptr) *granted = flags;
  return SQLITE_OK;
}

sqlite3_vfs MakeVfs() {
  system_vfs = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs = *system_vfs;
  vfs.zName = kName;
  vfs.szOsFile = std::max(vfs.szOsFile, static_cast<int>(sizeof(Handle)));
  vfs.xOpen = Open;
  // No name means anything here: there are no journals to find or delete.
  vfs.xDelete = [](sqlite3_vfs*, const char*, int) { return SQLITE_OK; };
  vfs.xAccess = [](sqlite3_vfs*, const char*, int, int* found) {
    *found = 0;
    return SQLITE_OK;
  };
  vfs.xFullPathname = [](sqlite3_vfs*, const char* name, int size, char* full) {
    sqlite3_snprintf(size, full, "%s", name);
    return SQLITE_OK;
  };
  return vfs;
}

}  // namespace

std::unique_ptr<Connection> ConnectChecked(const CheckedDatabase& database, int flags) {
  static sqlite3_vfs vfs = MakeVfs();
  static const int kRegistered = sqlite3_vfs_register(&vfs, 0);
  if (kRegistered != SQLITE_OK)
    Fail(ErrorKind::kQuery, "SQLite refused to start: ", sqlite3_errstr(kRegistered));
  opening = &database;
  return std::make_unique<Connection>("index", flags | SQLITE_OPEN_PRIVATECACHE, kName);
}

}  // namespace pagerecord
