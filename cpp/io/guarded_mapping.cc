#include "io/guarded_mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "base/fork.h"
#include "io/posix.h"

namespace pagerecord {
namespace {

// The handler can take no lock, so mappings are listed in a fixed array of atomics.
struct Slot {
  std::atomic<uint8_t*> begin;
  std::atomic<size_t> size;  // 0 while the slot is free
  std::atomic<bool> failed;
};

// Half of what Linux allows a process by default.
std::array<Slot, 32768> slots;
std::atomic<size_t> slots_used{0};
std::atomic<size_t> page_size{0};
std::atomic<uint64_t> guarded_generation{0};
std::atomic<bool> passing_on{false};
struct sigaction previous_action;

ForkSafeMutex& Mutex() {
  static auto* const mutex = new ForkSafeMutex;
  return *mutex;
}

bool ReplaceWithZeros(const void* address) {
  for (size_t i = 0; i < slots_used; ++i) {
    Slot& slot = slots[i];
    const size_t size = slot.size;
    uint8_t* begin = slot.begin;
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin);
    if (offset >= size) continue;
    slot.failed = true;
    const size_t start = offset - offset % page_size;
    return mmap(begin + start, size - start, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
           MAP_FAILED;
  }
  return false;
}

void OnBusError(int number, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  if (info->si_code <= 0 || !ReplaceWithZeros(info->si_addr)) {
    // The earlier handler may hand the signal back, having been installed on top of this one.
    const bool handled_before =
        previous_action.sa_handler != SIG_DFL && previous_action.sa_handler != SIG_IGN;
    if (!handled_before || passing_on.exchange(true)) {
      std::signal(number, SIG_DFL);
      std::raise(number);
    } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
      previous_action.sa_sigaction(number, info, context);
    } else {
      previous_action.sa_handler(number);
    }
    passing_on = false;
  }
  errno = saved_errno;
}

// Under Mutex().
void InstallHandler() {
  page_size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  guarded_generation = ProcessGeneration();
  struct sigaction current{};
  sigaction(SIGBUS, nullptr, &current);
  if ((current.sa_flags & SA_SIGINFO) != 0 && current.sa_sigaction == OnBusError) return;
  previous_action = current;
  struct sigaction action{};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  sigaction(SIGBUS, &action, nullptr);
}

class GuardedMapping final : public Mapping {
 public:
  explicit GuardedMapping(Slot& slot) : slot_(slot) {}
  GuardedMapping(const GuardedMapping&) = delete;
  GuardedMapping& operator=(const GuardedMapping&) = delete;
  ~GuardedMapping() override {
    uint8_t* begin = slot_.begin;
    munmap(begin, slot_.size.exchange(0));
  }

  Bytes bytes() const override { return {slot_.begin.load(), slot_.size.load()}; }
  bool failed() const override { return slot_.failed; }
  bool IsLoaded(uint64_t offset) const override {
    return IsResident(slot_.begin + offset - offset % page_size);
  }
  bool LoadInHugePages() const override { return HintHugePages(slot_.begin, slot_.size); }

 private:
  Slot& slot_;
};

}  // namespace

std::unique_ptr<Mapping> MapGuarded(int descriptor, uint64_t size) {
  void* memory = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) return nullptr;
  {
    const std::scoped_lock lock(Mutex());
    InstallHandler();
    for (size_t i = 0; i < slots.size(); ++i) {
      Slot& slot = slots[i];
      if (slot.size != 0) continue;
      slot.failed = false;
      slot.begin = static_cast<uint8_t*>(memory);
      slot.size = size;
      if (i >= slots_used) slots_used = i + 1;
      return std::make_unique<GuardedMapping>(slot);
    }
  }
  munmap(memory, size);
  return nullptr;
}

void KeepMappingsGuarded() {
  if (guarded_generation.load(std::memory_order_relaxed) != ProcessGeneration()) RenewMappingGuard();
}

void RenewMappingGuard() {
  const std::scoped_lock lock(Mutex());
  InstallHandler();
}

}  // namespace pagerecord
