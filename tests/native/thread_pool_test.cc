#include "base/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "harness.h"

namespace pagerecord::testing {
namespace {

class ScopedThreads {
 public:
  explicit ScopedThreads(size_t count) { SetThreadCount(count); }
  ~ScopedThreads() { SetThreadCount(before_); }
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;

 private:
  size_t before_ = ThreadCount();
};

// Whether `count` tasks, each of which waits for all the others, get to run at once.
bool RunTogether(size_t count) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  std::atomic<size_t> started{0};
  std::atomic<bool> met{true};
  ParallelFor(count, [&](size_t) {
    for (++started; started < count && met; std::this_thread::yield()) {
      if (std::chrono::steady_clock::now() > deadline) met = false;
    }
  });
  return met;
}

TEST(ParallelForRunsEachTaskOnce) {
  for (const size_t threads : {1U, 2U, 8U}) {
    const ScopedThreads scope(threads);
    for (const size_t count : {0U, 1U, 2U, 7U, 5000U}) {
      std::vector<std::atomic<int>> runs(count);
      ParallelFor(count, [&](size_t i) { ++runs[i]; });
      CHECK(std::ranges::all_of(runs, [](const auto& one) { return one == 1; }), threads, " threads, ",
            count);
    }
  }
}

TEST(ParallelForRethrowsTheLowestFailure) {
  const ScopedThreads scope(4);
  for (int round = 0; round < 200; ++round) {
    CheckThrows(ErrorKind::kCorruption, "task 17.", [] {
      ParallelFor(100, [](size_t i) {
        if (i >= 17) Fail(ErrorKind::kCorruption, "task ", i, ".");
      });
    });
  }
}

TEST(ParallelForNestsAndServesSeveralCallers) {
  const ScopedThreads scope(3);
  std::atomic<size_t> sum{0};
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller =
        std::thread([&] { ParallelFor(50, [&](size_t) { ParallelFor(10, [&](size_t i) { sum += i; }); }); });
  }
  for (std::thread& caller : callers) caller.join();
  CHECK(sum == size_t{4} * 50 * 45);
}

TEST(TasksRunOnceAndKeepTheirErrorsApart) {
  for (const size_t threads : {1U, 2U, 5U}) {
    const ScopedThreads scope(threads);
    std::atomic<int> runs{0};
    Task failing([](size_t) { Fail(ErrorKind::kCorruption, "this one"); });
    Task nesting([&](size_t) { ParallelFor(10, [&](size_t) { ++runs; }); });
    for (int round = 1; round <= 300; ++round) {
      failing.Start();
      nesting.Start();
      nesting.Wait();
      CHECK(runs == 10 * round);
      CheckThrows(ErrorKind::kCorruption, "this one", [&] { failing.Wait(); });
    }
  }
}

TEST(ATaskRunsWithoutItsOwnerAndNotAfterItIsCancelled) {
  const ScopedThreads scope(2);
  std::atomic<int> steps{0};
  Task task([&](size_t) {
    ++steps;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    ++steps;
  });
  for (task.Start(); !task.ended();) std::this_thread::yield();
  CHECK(steps == 2);
  for (int round = 0; round < 300; ++round) {
    task.Start();
    std::this_thread::sleep_for(std::chrono::microseconds(round % 3 * 20));
    task.Cancel();
    CHECK(steps % 2 == 0);
  }
}

TEST(ParallelForHasThreadsAgainAfterAFork) {
  const ScopedThreads scope(3);
  CHECK(RunTogether(3));
  const pid_t child = fork();
  if (child == 0) _exit(RunTogether(3) ? 0 : 1);
  int status = -1;
  CHECK(child > 0 && waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

}  // namespace
}  // namespace pagerecord::testing
