#pragma once

#include <vector>

#include "base/text.hpp"

namespace cuwhy {

/// The null-terminated array that exec takes. It points into `strings`.
inline std::vector<char*> c_strings(Strings& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (auto& text : strings) pointers.push_back(text.data());
    pointers.push_back(nullptr);
    return pointers;
}

}  // namespace cuwhy
