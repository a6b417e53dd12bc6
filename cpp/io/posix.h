// System calls, with interruptions retried and the calls that only Linux has kept in one place.
#pragma once

#include <cerrno>
#include <cstdint>
#include <string>

namespace pagerecord {

template <typename Call>
auto RetryInterrupted(const Call& call) {
  auto result = call();
  while (result == -1 && errno == EINTR) result = call();
  return result;
}

// Throws kStorage: "<path>: cannot <action>: <what errno says>".
[[noreturn]] void FailErrno(const std::string& path, const char* action);

// Returns 0 once the file's contents and size are on disk, else -1 with errno set.
int SyncData(int descriptor);

// Hints, which do nothing where the system lacks them.
void HintWriteBack(int descriptor, uint64_t offset, uint64_t size);
void HintRead(int descriptor, uint64_t offset, uint64_t size);
// Returns whether it was taken.
bool HintHugePages(void* mapping, uint64_t size);

// Whether a mapped page is in memory. True where the system does not say.
bool IsResident(void* page);

}  // namespace pagerecord
