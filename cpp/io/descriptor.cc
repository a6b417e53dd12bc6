#include "io/descriptor.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/fork.h"
#include "io/posix.h"

namespace pagerecord {
namespace {

size_t Budget() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, 4, 2048);
}

}  // namespace

struct Descriptor::Pool {
  static Pool& Get() {
    static auto* const pool = new Pool;
    return *pool;
  }

  // Closes the longest idle descriptor, if more than `keep` are open.
  bool Evict(size_t keep) {
    int number = -1;
    {
      const std::scoped_lock lock(mutex);
      if (idle.empty() || idle.size() + leased.size() <= keep) return false;
      number = std::exchange(idle.front()->number_, -1);
      idle.pop_front();
    }
    close(number);
    return true;
  }

  int OpenRegular(const std::string& path, int flags, struct stat& status) {
    const size_t budget = Budget();
    while (Evict(budget - 1)) {
    }
    int number = -1;
    do {
      // O_NONBLOCK means nothing for a regular file, and keeps a named pipe from hanging the open.
      number = RetryInterrupted([&] { return open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666); });
    } while (number < 0 && (errno == EMFILE || errno == ENFILE) && Evict(0));
    if (number < 0) return -1;
    const bool known = fstat(number, &status) == 0;
    if (known && S_ISREG(status.st_mode)) return number;
    int code = errno;
    if (known) code = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
    close(number);
    errno = code;
    return -1;
  }

  ForkSafeMutex mutex;
  std::list<Descriptor*> idle;  // oldest first
  std::list<Descriptor*> leased;
};

std::unique_ptr<Descriptor> Descriptor::Open(const std::string& path, int flags) {
  struct stat status{};
  const int number = Pool::Get().OpenRegular(path, flags, status);
  if (number < 0) return nullptr;
  std::unique_ptr<Descriptor> descriptor(new Descriptor(path, flags & ~(O_CREAT | O_EXCL)));
  descriptor->device_ = status.st_dev;
  descriptor->inode_ = status.st_ino;
  descriptor->Adopt(number);
  descriptor->Release();
  return descriptor;
}

Descriptor::~Descriptor() {
  Pool& pool = Pool::Get();
  {
    const std::scoped_lock lock(pool.mutex);
    if (number_ < 0) return;
    // In a child of fork(), leases of the parent's other threads are never released.
    (leases_ == 0 ? pool.idle : pool.leased).erase(place_);
  }
  close(number_);
}

bool Descriptor::HasItsName() const {
  struct stat status{};
  return stat(path_.c_str(), &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

bool Descriptor::Scarce() {
  const size_t budget = Budget();
  const std::scoped_lock lock(Pool::Get().mutex);
  return Pool::Get().leased.size() > budget * 3 / 4;
}

int Descriptor::Acquire() {
  if (const int number = Adopt(-1); number >= 0) return number;
  struct stat status{};
  const int number = Pool::Get().OpenRegular(path_, flags_, status);
  if (number < 0 && errno != ENOENT) FailErrno(path_, "open");
  if (number >= 0 && status.st_dev == device_ && status.st_ino == inode_) {
    const int adopted = Adopt(number);
    if (adopted != number) close(number);  // Another thread was quicker.
    return adopted;
  }
  if (number >= 0) close(number);
  Fail(ErrorKind::kStale, path_, ": the file was replaced or removed while in use; open the set again");
}

// Leases the open descriptor, or failing that `number` unless it is -1. Returns the one leased, or -1.
int Descriptor::Adopt(int number) {
  Pool& pool = Pool::Get();
  const std::scoped_lock lock(pool.mutex);
  if (number_ < 0) {
    if (number < 0) return -1;
    place_ = pool.leased.insert(pool.leased.end(), this);
    number_ = number;
  } else if (leases_ == 0) {
    pool.leased.splice(pool.leased.end(), pool.idle, place_);
  }
  ++leases_;
  return number_;
}

void Descriptor::Release() {
  Pool& pool = Pool::Get();
  const std::scoped_lock lock(pool.mutex);
  if (--leases_ == 0) pool.idle.splice(pool.idle.end(), pool.leased, place_);
}

}  // namespace pagerecord
