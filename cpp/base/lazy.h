#pragma once

#include <atomic>

namespace pagerecord {

// Fills a null slot with what `make` returns, a unique_ptr; the slot's owner deletes it. Threads that race
// each make one and all but the first are dropped. No lock is held, so a fork cannot leave one behind.
template <typename T, typename Make>
const T& GetOrMake(std::atomic<const T*>& slot, const Make& make) {
  const T* present = slot.load(std::memory_order_acquire);
  if (present != nullptr) [[likely]]
    return *present;
  auto made = make();
  return slot.compare_exchange_strong(present, made.get()) ? *made.release() : *present;
}

}  // namespace pagerecord
