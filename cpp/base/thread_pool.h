// The process's worker threads. They start on first need, and anew in a child of fork().
#pragma once

#include <cstddef>
#include <functional>

namespace pagerecord {

// How many threads may work on one ParallelFor, the caller included. Starts as 1.
void SetThreadCount(size_t count);
size_t ThreadCount();

// Runs task(0) ... task(count - 1) and returns once all have ended. The caller works too, so a busy pool
// delays nothing. If tasks throw, the rest are dropped and the error of the lowest-numbered is rethrown.
// Any thread may call this, and so may a task.
void ParallelFor(size_t count, const std::function<void(size_t)>& task);

}  // namespace pagerecord
