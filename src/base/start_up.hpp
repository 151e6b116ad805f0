#pragma once

namespace cuwhy {

/// Turns a closed pipe, a limit on file size, a closed standard stream and a mapped file that shrinks into errors that
/// can be reported. Exec undoes all of it, so a program that we start inherits what we did.
void prepare_process();
/// For a forked child, which must die of whatever a real program would.
void drop_signal_handlers();

}  // namespace cuwhy
