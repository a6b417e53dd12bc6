#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <system_error>
#include <thread>
#include <utility>

#include "base/fork.h"

namespace pagerecord {
namespace {

std::atomic<size_t> thread_count{1};

// Waking a thread takes as long as gathering a small batch, so an idle one looks for work a while first.
constexpr std::chrono::microseconds kSpinTime(60);

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

template <typename Condition>
void SpinUntil(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (unsigned turn = 1; !holds(); ++turn) {
    Pause();
    if (turn % 128 != 0) continue;
    if (std::chrono::steady_clock::now() > deadline) return;
    std::this_thread::yield();
  }
}

class Pool {
 public:
  const uint64_t generation = ProcessGeneration();

  // Somebody waits for an urgent job already.
  void Post(Job& job, bool urgent) {
    const Lock lock = Acquire();
    urgent ? jobs_.push_front(&job) : jobs_.push_back(&job);
    has_jobs_ = true;
    try {
      // One thread for each task in sight.
      for (; threads_ + 1 < ThreadCount() && threads_ < jobs_.size() + job.count + busy_ - (urgent ? 2 : 1);
           ++threads_) {
        std::thread([this] { Serve(); }).detach();
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): work with the threads there are
    }
    for (size_t i = std::min(job.count, sleeping_); i > 0; --i) posted_.notify_one();
    if (waiting_ > 0) changed_.notify_all();
  }

  void Wait(Job& job, bool help) {
    Lock lock = Acquire();
    while (!job.ended) {
      if (job.next < job.count || (help && has_jobs_)) {
        RunOne(job.next < job.count ? job : *jobs_.front(), lock);
        continue;
      }
      const auto changed = [&] { return job.ended || (help && has_jobs_); };
      lock.unlock();
      SpinUntil(changed);
      lock = Acquire();
      ++waiting_;
      changed_.wait(lock, changed);
      --waiting_;
    }
  }

  void Cancel(Job& job) {
    {
      const Lock lock = Acquire();
      DropRest(job);
      if (job.running == 0) job.ended = true;
    }
    Wait(job, false);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // It is held so briefly that sleeping for it would cost more.
  Lock Acquire() {
    Lock lock(mutex_, std::try_to_lock);
    for (int turn = 0; !lock && turn < 200; ++turn) {
      Pause();
      std::ignore = lock.try_lock();
    }
    if (!lock) lock.lock();
    return lock;
  }

  void DropRest(Job& job) {
    job.next = job.count;
    std::erase(jobs_, &job);
    has_jobs_ = !jobs_.empty();
  }

  void RunOne(Job& job, Lock& lock) {
    const size_t number = job.next++;
    if (job.next == job.count) DropRest(job);
    ++job.running;
    lock.unlock();
    std::exception_ptr error;
    try {
      (*job.task)(number);
    } catch (...) {
      error = std::current_exception();
    }
    lock = Acquire();
    if (error && (!job.error || number < job.failed_task)) {
      job.error = error;
      job.failed_task = number;
      DropRest(job);
    }
    if (--job.running > 0 || job.next < job.count) return;
    job.ended = true;  // Its owner may destroy it from here on.
    if (waiting_ > 0) changed_.notify_all();
  }

  void Serve() {
    Lock lock = Acquire();
    while (threads_ < ThreadCount()) {
      if (has_jobs_) {
        ++busy_;
        RunOne(*jobs_.front(), lock);
        --busy_;
        continue;
      }
      lock.unlock();
      SpinUntil([&] { return has_jobs_.load(); });
      lock = Acquire();
      ++sleeping_;
      if (!has_jobs_) posted_.wait(lock);
      --sleeping_;
    }
    --threads_;
    posted_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable changed_;
  std::deque<Job*> jobs_;  // those with tasks that nobody has taken
  std::atomic<bool> has_jobs_{false};
  size_t threads_ = 0;
  size_t busy_ = 0;
  size_t sleeping_ = 0;
  size_t waiting_ = 0;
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

void Begin(Job& job, size_t count, const std::function<void(size_t)>& task, bool urgent) {
  job.task = &task;
  job.count = count;
  job.next = 0;
  job.error = nullptr;
  job.ended = false;
  ThePool().Post(job, urgent);
}

}  // namespace

void SetThreadCount(size_t count) { thread_count = std::max<size_t>(count, 1); }

size_t ThreadCount() { return thread_count; }

void ParallelFor(size_t count, const std::function<void(size_t)>& task) {
  if (std::min(count, ThreadCount()) <= 1) {
    for (size_t i = 0; i < count; ++i) task(i);
    return;
  }
  Job job;
  Begin(job, count, task, true);
  ThePool().Wait(job, false);
  if (job.error) std::rethrow_exception(job.error);
}

void Task::Start() {
  generation_ = ProcessGeneration();
  Begin(job_, 1, function_, false);
}

void Task::Wait() {
  if (!ended()) ThePool().Wait(job_, true);
  if (job_.error) std::rethrow_exception(std::exchange(job_.error, nullptr));
}

void Task::Cancel() noexcept {
  if (!ended() && generation_ == ProcessGeneration()) ThePool().Cancel(job_);
}

}  // namespace pagerecord
