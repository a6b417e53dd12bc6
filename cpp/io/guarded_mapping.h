// Mappings that survive SIGBUS, which a plain one raises when its file shrinks or the disk fails.
// The handler puts zeros in the place of the lost part and marks the mapping as failed. Signals from
// any other address go to the handler that was there before.
#pragma once

#include <cstdint>
#include <memory>

#include "io/file.h"

namespace pagerecord {

// Null if the system refuses, or too many are mapped already.
std::unique_ptr<Mapping> MapGuarded(int descriptor, uint64_t size);

// Other libraries replace the handler, PyTorch's worker processes for one. The first call in a child
// of fork() puts it back, as does each MapGuarded; other calls cost nothing.
void KeepMappingsGuarded();

// Puts it back in any case, for the price of a system call.
void RenewMappingGuard();

}  // namespace pagerecord
