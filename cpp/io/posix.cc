#include "io/posix.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <charconv>
#include <iterator>
#include <system_error>

#include "base/error.h"

namespace pagerecord {

void FailErrno(const std::string& path, const char* action) {
  const int code = errno;
  FailStorage(code, path, ": cannot ", action, ": ", std::generic_category().message(code));
}

#if defined(__linux__) && !defined(PAGERECORD_PLAIN_POSIX)

int SyncData(int descriptor) {
  return RetryInterrupted([&] { return fdatasync(descriptor); });
}

void HintWriteBack(int descriptor, uint64_t offset, uint64_t size) {
  // Without a WAIT flag this leaves any write error for the next sync to report.
  sync_file_range(descriptor, static_cast<off_t>(offset), static_cast<off_t>(size), SYNC_FILE_RANGE_WRITE);
}

void HintRead(int descriptor, uint64_t offset, uint64_t size) {
  posix_fadvise(descriptor, static_cast<off_t>(offset), static_cast<off_t>(size), POSIX_FADV_WILLNEED);
}

bool HintHugePages(void* mapping, uint64_t size) {
  // Before 5.18, Linux takes the hint for a file but does not read ahead by it.
  utsname system{};
  int major = 0;
  int minor = 0;
  uname(&system);
  const char* end = std::end(system.release);
  const char* dot = std::from_chars(system.release, end, major).ptr;
  std::from_chars(dot + 1, end, minor);
  return major * 100 + minor >= 518 && madvise(mapping, size, MADV_HUGEPAGE) == 0;
}

bool IsResident(void* page) {
  unsigned char state = 0;
  return mincore(page, 1, &state) != 0 || (state & 1) != 0;
}

#else

int SyncData(int descriptor) {
#ifdef F_FULLFSYNC
  // On macOS fsync leaves the data in the drive's cache.
  if (fcntl(descriptor, F_FULLFSYNC) == 0) return 0;
  if (errno != ENOTSUP && errno != EINVAL && errno != ENOTTY) return -1;
#endif
  return RetryInterrupted([&] { return fsync(descriptor); });
}

void HintWriteBack(int /*descriptor*/, uint64_t /*offset*/, uint64_t /*size*/) {}

void HintRead(int /*descriptor*/, uint64_t /*offset*/, uint64_t /*size*/) {}

bool HintHugePages(void* /*mapping*/, uint64_t /*size*/) { return false; }
bool IsResident(void* /*page*/) { return true; }

#endif

}  // namespace pagerecord
