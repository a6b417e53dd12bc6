#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdio>
#include <future>
#include <optional>
#include <vector>

#include "io/descriptor.h"
#include "io/file.h"
#include "io/guarded_mapping.h"
#include "io/local_lock.h"
#include "io/posix.h"

namespace pagerecord {
namespace {

class LocalFile final : public File {
 public:
  LocalFile(const std::string& path, std::unique_ptr<Descriptor> descriptor)
      : File(path), descriptor_(std::move(descriptor)) {}

  uint64_t Size() override {
    const Descriptor::Lease lease(*descriptor_);
    struct stat status{};
    if (fstat(lease.number(), &status) != 0) FailErrno(path(), "get the size");
    return static_cast<uint64_t>(status.st_size);
  }

  size_t Read(uint64_t offset, MutableBytes into) override {
    const Descriptor::Lease lease(*descriptor_);
    size_t done = 0;
    while (done < into.size()) {
      const ssize_t count = RetryInterrupted([&] {
        return pread(lease.number(), &into[done], into.size() - done, static_cast<off_t>(offset + done));
      });
      if (count < 0) FailErrno(path(), "read");
      if (count == 0) break;
      done += static_cast<size_t>(count);
    }
    return done;
  }

  void Write(uint64_t offset, Bytes data) override { WriteAll(offset, {&data, 1}); }

  void WriteAll(uint64_t offset, std::span<const Bytes> pieces) override {
    constexpr size_t kMostPieces = 1024;
    std::vector<iovec> all;
    for (const Bytes piece : pieces) {
      if (!piece.empty()) all.push_back({const_cast<uint8_t*>(piece.data()), piece.size()});
    }
    Change([&](int number) {
      for (std::span rest(all); !rest.empty();) {
        const ssize_t count = RetryInterrupted([&] {
          return pwritev(number, rest.data(), static_cast<int>(std::min(rest.size(), kMostPieces)),
                         static_cast<off_t>(offset));
        });
        if (count < 0) FailErrno(path(), "write");
        auto done = static_cast<size_t>(count);
        offset += done;
        for (; !rest.empty() && done >= rest[0].iov_len; rest = rest.subspan(1)) done -= rest[0].iov_len;
        if (done > 0) rest[0] = {static_cast<uint8_t*>(rest[0].iov_base) + done, rest[0].iov_len - done};
      }
    });
  }

  void Truncate(uint64_t size) override {
    Change([&](int number) {
      if (RetryInterrupted([&] { return ftruncate(number, static_cast<off_t>(size)); }) != 0) {
        FailErrno(path(), "truncate");
      }
    });
  }

  void Sync() override {
    const Descriptor::Lease lease(*descriptor_);
    EndEarlySync();
    unsynced_.reset();
    written_back_ = 0;
    errno = early_error_;
    if (early_error_ != 0 || SyncData(lease.number()) != 0) FailErrno(path(), "sync");
  }

  bool HasItsName() override { return descriptor_->HasItsName(); }

  std::unique_ptr<Mapping> Map(uint64_t size) override {
    const Descriptor::Lease lease(*descriptor_);
    return MapGuarded(lease.number(), size);
  }

  void StartReading(uint64_t offset, uint64_t size) override {
    const Descriptor::Lease lease(*descriptor_);
    HintRead(lease.number(), offset, size);
  }

  void StartWriteBack(uint64_t offset, uint64_t size) override {
    if (!unsynced_) return;
    HintWriteBack(unsynced_->number(), offset, size);
    // A disk with a large cache of its own, as virtual ones have, empties it only when it is synced.
    written_back_ += size;
    const bool busy =
        early_sync_.valid() && early_sync_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
    if (busy || written_back_ < kEarlySyncBytes) return;
    EndEarlySync();
    written_back_ = 0;
    early_sync_ = std::async(std::launch::async | std::launch::deferred,
                             [number = unsynced_->number()] { return SyncData(number) == 0 ? 0 : errno; });
  }

 private:
  static constexpr uint64_t kEarlySyncBytes = 8 << 20;

  // The system reports a lost write once, so the failure is kept for Sync.
  void EndEarlySync() {
    const int code = early_sync_.valid() ? early_sync_.get() : 0;
    if (early_error_ == 0) early_error_ = code;
  }

  // A write error may be reported only to a descriptor that was open when it happened. So a changed
  // file keeps its descriptor until the sync, which comes at once when there are none to spare.
  template <typename Action>
  void Change(const Action& action) {
    const bool first = !unsynced_;
    const int number = (first ? unsynced_.emplace(*descriptor_) : *unsynced_).number();
    action(number);
    if (first && Descriptor::Scarce()) Sync();
  }

  std::unique_ptr<Descriptor> descriptor_;
  std::optional<Descriptor::Lease> unsynced_;
  uint64_t written_back_ = 0;
  int early_error_ = 0;
  std::future<int> early_sync_;  // Last, so that it ends while its descriptor is still leased.
};

class Local final : public FileSystem {
 public:
  std::unique_ptr<File> Open(const std::string& path, OpenMode mode) override {
    int flags = mode == OpenMode::kRead ? O_RDONLY : O_RDWR;
    if (mode == OpenMode::kCreate) flags |= O_CREAT | O_EXCL;
    if (auto descriptor = Descriptor::Open(path, flags)) {
      return std::make_unique<LocalFile>(path, std::move(descriptor));
    }
    if (mode == OpenMode::kCreate) FailErrno(path, "create");
    if (errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == ENAMETOOLONG) return nullptr;
    FailErrno(path, mode == OpenMode::kRead ? "open" : "open for writing");
  }

  bool Exists(const std::string& path) override {
    struct stat status{};
    return lstat(path.c_str(), &status) == 0;
  }

  void Rename(const std::string& from, const std::string& to) override {
    if (std::rename(from.c_str(), to.c_str()) != 0) FailErrno(to, "rename a file to this name");
  }

  void Remove(const std::string& path) override {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) FailErrno(path, "remove");
  }

  void SyncFolderOf(const std::string& path) override {
    const size_t slash = path.rfind('/');
    const std::string folder = slash == std::string::npos ? "." : path.substr(0, slash + 1);
    const int descriptor = RetryInterrupted([&] { return open(folder.c_str(), O_RDONLY | O_CLOEXEC); });
    if (descriptor < 0) FailErrno(folder, "open the folder");
    const int code = RetryInterrupted([&] { return fsync(descriptor); }) == 0 ? 0 : errno;
    close(descriptor);
    errno = code;
    // EINVAL: this kind of file system has no such thing as syncing a folder.
    if (code != 0 && code != EINVAL) FailErrno(folder, "sync the folder");
  }

  std::unique_ptr<FileLock> TryLock(const std::string& path, LockMode mode) override {
    return TryLocalLock(path, mode);
  }
};

}  // namespace

FileSystem& LocalFileSystem() {
  static auto* const local = new Local;
  return *local;
}

}  // namespace pagerecord
