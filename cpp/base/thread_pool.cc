#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "base/fork.h"

namespace pagerecord {
namespace {

std::atomic<size_t> thread_count{1};

struct Job {
  Job(size_t tasks, const std::function<void(size_t)>& function) : count(tasks), task(function) {}

  void Work() {
    for (size_t i = next++; i < count; i = next++) {
      try {
        task(i);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(error_mutex);
        if (!error || i < failed_task) {
          error = std::current_exception();
          failed_task = i;
        }
      }
    }
  }

  const size_t count;
  const std::function<void(size_t)>& task;
  std::atomic<size_t> next{0};
  size_t wanted = 0;   // helpers that may still join; under the pool's mutex
  size_t working = 0;  // helpers inside Work(); under the pool's mutex
  std::mutex error_mutex;
  std::exception_ptr error;
  size_t failed_task = 0;
};

class Pool {
 public:
  const uint64_t generation = ProcessGeneration();

  void Run(Job& job, size_t helpers) {
    std::unique_lock lock(mutex_);
    try {
      for (; threads_ < helpers; ++threads_) std::thread([this] { Serve(); }).detach();
    } catch (const std::system_error&) {
      helpers = threads_;  // The process may have no more threads: work with those there are.
    }
    job.wanted = helpers;
    if (helpers > 0) jobs_.push_back(&job);
    lock.unlock();
    for (size_t i = 0; i < helpers; ++i) posted_.notify_one();
    job.Work();
    lock.lock();
    std::erase(jobs_, &job);
    left_.wait(lock, [&] { return job.working == 0; });
  }

 private:
  [[noreturn]] void Serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      posted_.wait(lock, [&] { return !jobs_.empty(); });
      Job* job = jobs_.front();
      if (--job->wanted == 0) jobs_.erase(jobs_.begin());
      ++job->working;
      lock.unlock();
      job->Work();
      lock.lock();
      if (--job->working == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable left_;
  std::vector<Job*> jobs_;
  size_t threads_ = 0;
};

// A child abandons its parent's pool, whose threads it does not have.
Pool& ThePool() {
  static std::atomic<Pool*> current{nullptr};
  Pool* pool = current.load();
  if (pool != nullptr && pool->generation == ProcessGeneration()) return *pool;
  auto* fresh = new Pool;
  if (current.compare_exchange_strong(pool, fresh)) return *fresh;
  delete fresh;
  return *pool;
}

}  // namespace

void SetThreadCount(size_t count) { thread_count = std::max<size_t>(count, 1); }

size_t ThreadCount() { return thread_count; }

void ParallelFor(size_t count, const std::function<void(size_t)>& task) {
  Job job(count, task);
  const size_t threads = std::min(count, ThreadCount());
  if (threads > 1) {
    ThePool().Run(job, threads - 1);
  } else {
    job.Work();
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace pagerecord
