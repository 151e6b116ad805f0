#pragma once

#include "read/inspect/unwinder.hpp"

namespace cuwhy::live {

/// Of a thread that is off the CPU, from the two registers that /proc shows. It is not disturbed.
ThreadImage image_at(AddressSpace& space, Address stack_pointer, Address instruction);

/// Holds one thread for as long as it takes to copy its stack. No signal is sent, so the kernel lets it go on if we
/// die. With `dies_if_late`, this process is killed if that takes seconds, as it would if it were itself stopped just
/// then.
std::optional<ThreadImage> image_by_stopping(AddressSpace& space, int thread, bool dies_if_late);

}  // namespace cuwhy::live
