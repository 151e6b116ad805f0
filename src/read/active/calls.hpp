#pragma once

#include <dlfcn.h>

#include <optional>
#include <type_traits>

#include "facts/probes.hpp"
#include "nvidia/symbol.hpp"

namespace cuwhy {

/// Calls into a vendor's library with no message before each, which would spoil the timings. After the first failure
/// no call is made, so a run of them needs one check at its end.
class Calls {
public:
    Calls(void* library, int missing, std::optional<FailedCall>& failure)
        : library_(library), missing_(missing), failure_(&failure) {}

    /// For a call whose failure ends nothing.
    template <typename... Parameters>
    int code_of(nvidia::Symbol<int(Parameters...)> symbol, std::type_identity_t<Parameters>... arguments) const {
        if (library_ == nullptr) return missing_;
        auto* function = reinterpret_cast<int (*)(Parameters...)>(dlsym(library_, symbol.name));
        return function == nullptr ? missing_ : function(arguments...);
    }

    template <typename... Parameters>
    bool operator()(nvidia::Symbol<int(Parameters...)> symbol, std::type_identity_t<Parameters>... arguments) const {
        if (ok()) note(symbol.name, code_of(symbol, arguments...));
        return ok();
    }

    void note(const char* call, int code) const {
        if (code != 0 && ok()) *failure_ = FailedCall{call, code};
    }
    [[nodiscard]] bool ok() const { return !failure_->has_value(); }

private:
    void* library_;
    int missing_;
    std::optional<FailedCall>* failure_;
};

}  // namespace cuwhy
