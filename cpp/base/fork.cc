#include "base/fork.h"

#include <pthread.h>

#include <atomic>

namespace pagerecord {
namespace {

struct Registry {
  std::mutex guard;
  std::list<std::mutex> mutexes;
  std::atomic<uint64_t> generation{0};
};

Registry& TheRegistry();

void LockAll() {
  TheRegistry().guard.lock();
  for (std::mutex& mutex : TheRegistry().mutexes) mutex.lock();
}

void UnlockAll() {
  for (std::mutex& mutex : TheRegistry().mutexes) mutex.unlock();
  TheRegistry().guard.unlock();
}

void StartChild() {
  ++TheRegistry().generation;
  UnlockAll();
}

// Never destroyed: threads may outlive static destructors.
Registry& TheRegistry() {
  static Registry* const registry = [] {
    pthread_atfork(LockAll, UnlockAll, StartChild);
    return new Registry;
  }();
  return *registry;
}

}  // namespace

uint64_t ProcessGeneration() { return TheRegistry().generation.load(std::memory_order_relaxed); }

ForkSafeMutex::ForkSafeMutex() {
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.guard);
  mutex_ = registry.mutexes.emplace(registry.mutexes.end());
}

ForkSafeMutex::~ForkSafeMutex() {
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.guard);
  registry.mutexes.erase(mutex_);
}

}  // namespace pagerecord
