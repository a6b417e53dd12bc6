#include "io/local_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "base/fork.h"
#include "io/posix.h"

namespace pagerecord {
namespace {

// A child shares its parent's locks for as long as it has their descriptors, and would keep the set
// locked after the parent died. So it closes them first thing.
struct Held {
  static Held& Get() {
    static Held* const held = [] {
      auto* fresh = new Held;
      pthread_atfork(nullptr, nullptr, [] {
        for (const int descriptor : Get().descriptors) close(descriptor);
        Get().descriptors.clear();
      });
      return fresh;
    }();
    return *held;
  }

  ForkSafeMutex mutex;
  std::vector<int> descriptors;
};

class LocalLock final : public FileLock {
 public:
  LocalLock(std::string path, LockMode mode) : path_(std::move(path)), mode_(mode) {
    const int flags = O_RDWR | O_CLOEXEC | (mode == LockMode::kTransient ? O_CREAT : 0);
    const std::scoped_lock lock(Held::Get().mutex);
    descriptor_ = RetryInterrupted([&] { return open(path_.c_str(), flags, 0666); });
    if (descriptor_ < 0) FailErrno(path_, "open for writing");
    Held::Get().descriptors.push_back(descriptor_);
  }
  LocalLock(const LocalLock&) = delete;
  LocalLock& operator=(const LocalLock&) = delete;

  ~LocalLock() override {
    if (generation_ != ProcessGeneration()) return;
    struct stat status{};
    // A file with contents is somebody else's that happens to have this name.
    if (locked_ && mode_ == LockMode::kTransient && HasItsName(status) && status.st_size == 0) {
      unlink(path_.c_str());
    }
    if (locked_) flock(descriptor_, LOCK_UN);
    const std::scoped_lock lock(Held::Get().mutex);
    std::erase(Held::Get().descriptors, descriptor_);
    close(descriptor_);
  }

  bool TryLock() {
    locked_ = RetryInterrupted([&] { return flock(descriptor_, LOCK_EX | LOCK_NB); }) == 0;
    if (!locked_ && errno != EWOULDBLOCK) FailErrno(path_, "lock");
    return locked_;
  }

  bool HasItsName(struct stat& status) const {
    struct stat named{};
    return fstat(descriptor_, &status) == 0 && stat(path_.c_str(), &named) == 0 &&
           status.st_dev == named.st_dev && status.st_ino == named.st_ino;
  }

 private:
  std::string path_;
  LockMode mode_;
  uint64_t generation_ = ProcessGeneration();
  int descriptor_ = -1;
  bool locked_ = false;
};

}  // namespace

std::unique_ptr<FileLock> TryLocalLock(const std::string& path, LockMode mode) {
  for (int attempt = 0; attempt < 100; ++attempt) {
    auto lock = std::make_unique<LocalLock>(path, mode);
    if (!lock->TryLock()) break;
    // The last holder may have removed the file between our open and our lock.
    if (struct stat status{}; lock->HasItsName(status)) return lock;
  }
  return nullptr;
}

}  // namespace pagerecord
