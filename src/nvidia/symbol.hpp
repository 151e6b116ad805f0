#pragma once

namespace cuwhy::nvidia {

/// A function's exported name and its type. The tests hold both against NVIDIA's headers.
template <typename Signature>
struct Symbol {
    const char* name;
};

}  // namespace cuwhy::nvidia
