#pragma once

#include <string>

namespace cuwhy {

/// "SIGABRT", or "signal 63".
std::string signal_name(int signal);

}  // namespace cuwhy
