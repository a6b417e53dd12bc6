#pragma once

#include <memory>
#include <string>

#include "io/file.h"

namespace pagerecord {

// FileSystem::TryLock for local files, by flock(2).
std::unique_ptr<FileLock> TryLocalLock(const std::string& path, LockMode mode);

}  // namespace pagerecord
