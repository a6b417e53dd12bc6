#pragma once

#include <sys/types.h>

#include <list>
#include <memory>
#include <string>

namespace pagerecord {

// An open file whose descriptor may be closed while idle and opened again on use, so that all such
// files together take about a quarter of the process's limit. Thread-safe.
class Descriptor {
 public:
  // Keeps the descriptor open. It must not outlive its Descriptor.
  class Lease {
   public:
    // Throws kStale if the file had to be reopened and its name now means another file, or none.
    explicit Lease(Descriptor& owner) : owner_(owner), number_(owner.Acquire()) {}
    ~Lease() { owner_.Release(); }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    int number() const { return number_; }

   private:
    Descriptor& owner_;
    int number_;
  };

  // Takes the flags of open(2). Null, with errno set, on failure or if it is not a regular file.
  static std::unique_ptr<Descriptor> Open(const std::string& path, int flags);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  bool HasItsName() const;

  // True when so many are leased that no lease should be kept for long.
  static bool Scarce();

 private:
  struct Pool;

  Descriptor(std::string path, int flags) : path_(std::move(path)), flags_(flags) {}
  int Acquire();
  void Release();
  int Adopt(int number);

  std::string path_;
  int flags_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  // Under the pool's mutex. An open descriptor has a place in the pool's idle or leased list.
  int number_ = -1;
  size_t leases_ = 0;
  std::list<Descriptor*>::iterator place_;
};

}  // namespace pagerecord
