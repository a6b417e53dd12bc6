// What lets a child of fork() go on using the objects that it inherited.
#pragma once

#include <cstdint>
#include <list>
#include <mutex>

namespace pagerecord {

// Differs between a process and each of its ancestors. An object that must not act in a child keeps
// the value from its construction and compares.
uint64_t ProcessGeneration();

// A mutex that fork() waits for, so that a child finds it free and the data under it whole.
// Hold it briefly, and while holding it never lock, construct or destroy another one.
class ForkSafeMutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;

  void lock() { mutex_->lock(); }
  void unlock() { mutex_->unlock(); }

 private:
  std::list<std::mutex>::iterator mutex_;
};

}  // namespace pagerecord
