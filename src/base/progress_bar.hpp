#pragma once

#include <string_view>

#include "base/terminal.hpp"

namespace cuwhy {

/// A `ProgressLine` for work whose size is known.
class ProgressBar {
public:
    /// `share` is from 0 to 1.
    void show(std::string_view activity, double share);

private:
    ProgressLine line_;
};

}  // namespace cuwhy
