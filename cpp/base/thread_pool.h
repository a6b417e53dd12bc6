// The process's worker threads. They start on first need, and anew in a child of fork().
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>

namespace pagerecord {

// How many threads may work at once, a caller included. Starts as 1.
void SetThreadCount(size_t count);
size_t ThreadCount();

// Runs task(0) ... task(count - 1) and returns once all have ended. The caller works too, so a busy pool
// delays nothing. If tasks throw, the rest are dropped and the error of the lowest-numbered is rethrown.
// Any thread may call this, and so may a task.
void ParallelFor(size_t count, const std::function<void(size_t)>& task);

// Work as the pool sees it. All but `ended` is under the pool's mutex.
struct Job {
  const std::function<void(size_t)>* task = nullptr;
  size_t count = 0;
  size_t next = 0;
  size_t running = 0;
  std::exception_ptr error;
  size_t failed_task = 0;
  std::atomic<bool> ended{true};
};

// A function that runs while its owner does something else. Tasks are taken in the order of their starts.
// One thread at a time. In a child of fork(), one that was started can only be destroyed.
class Task {
 public:
  explicit Task(std::function<void(size_t)> function) : function_(std::move(function)) {}
  ~Task() { Cancel(); }
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  // Again after each Wait.
  void Start();
  bool ended() const { return job_.ended.load(std::memory_order_acquire); }

  // Runs it here if no thread has taken it, and else other work until it ends. Rethrows its error.
  void Wait();

  // Returns once it is not running and will not run.
  void Cancel() noexcept;

 private:
  std::function<void(size_t)> function_;
  Job job_;
  uint64_t generation_ = 0;
};

}  // namespace pagerecord
