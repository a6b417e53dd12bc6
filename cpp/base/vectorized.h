#pragma once

namespace pagerecord {

// Runs plain loops as compiled for the widest vectors that this processor has. On aarch64 those are the
// baseline's.
#if defined(__x86_64__)
template <typename Loops>
[[gnu::target("avx2"), gnu::flatten]] void RunWithAvx2(const Loops& loops) {
  loops();
}
#endif

template <typename Loops>
void Vectorized(const Loops& loops) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return RunWithAvx2(loops);
#endif
  loops();
}

}  // namespace pagerecord
