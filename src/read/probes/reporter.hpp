#pragma once

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstring>
#include <string>

#include "base/files.hpp"
#include "facts/codec.hpp"
#include "nvidia/symbol.hpp"

/// The child's side of a probe. Nothing in this header may run in the main process.
namespace cuwhy {

/// Sends all that is known before each step, so that it survives a crash or a hang in that step.
template <typename Report>
class Reporter {
public:
    explicit Reporter(int messages) : messages_(messages) {}

    Report& report() { return state_.report; }
    void step(std::string name) {
        state_.run.step = std::move(name);
        std::ignore = write_all(messages_, write_message(state_), "the report pipe");
    }
    void finish() { step(""); }

private:
    int messages_;
    Probed<Report> state_;
};

/// A vendor's library, loaded for the rest of the child's life.
template <typename Report>
class VendorLibrary {
public:
    /// Calls of a function that the library lacks return `missing`.
    VendorLibrary(Reporter<Report>& reporter, const std::string& name, LoadedLibrary& outcome, int missing)
        : reporter_(&reporter), missing_(missing) {
        reporter.step("loading " + file_name(name));
        handle_ = dlopen(name.c_str(), RTLD_LAZY);
        const link_map* loaded = nullptr;
        if (handle_ == nullptr) {
            outcome.error = dlerror();
        } else if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0) {
            outcome.path = loaded->l_name;
        }
    }

    explicit operator bool() const { return handle_ != nullptr; }
    [[nodiscard]] void* handle() const { return handle_; }

    template <typename Status, typename... Parameters>
    Status call(nvidia::Symbol<Status(Parameters...)> symbol, std::type_identity_t<Parameters>... arguments) {
        auto* function = reinterpret_cast<Status (*)(Parameters...)>(dlsym(handle_, symbol.name));
        if (function == nullptr) {
            if constexpr (std::is_class_v<Status>) {
                return {missing_, 0};
            } else {
                return missing_;
            }
        }
        reporter_->step(symbol.name);
        return function(arguments...);
    }

    /// Whether the call succeeded; if not, `failure` says how.
    template <typename... Parameters>
    bool attempt(std::optional<FailedCall>& failure, nvidia::Symbol<int(Parameters...)> symbol,
                 std::type_identity_t<Parameters>... arguments) {
        const int code = call(symbol, arguments...);
        if (code != 0) failure = FailedCall{symbol.name, code};
        return code == 0;
    }

private:
    Reporter<Report>* reporter_;
    void* handle_ = nullptr;
    int missing_;
};

/// Room for a name that a driver writes.
class TextBuffer {
public:
    static constexpr int size = 255;
    char* data() { return bytes_.data(); }
    [[nodiscard]] std::string text() const { return bytes_.data(); }

private:
    std::array<char, size + 1> bytes_{};
};

}  // namespace cuwhy
