#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/result.hpp"

namespace cuwhy {

/// Something about a machine: known, failed (with the reason), or not collected.
template <typename T>
class Fact {
public:
    Fact() = default;
    Fact(T value) : value_(std::move(value)) {}
    Fact(Result<T> result) {
        if (result) {
            value_ = std::move(*result);
        } else {
            why_failed_ = result.error().message;
        }
    }
    Fact(const tl::unexpected<Error>& error) : why_failed_(error.value().message) {}

    explicit operator bool() const { return value_.has_value(); }
    const T& operator*() const { return value_.value(); }
    const T* operator->() const { return &value_.value(); }
    T& operator*() { return value_.value(); }
    T* operator->() { return &value_.value(); }

    /// For where unknown and empty lead to the same conclusion.
    [[nodiscard]] const T& or_empty() const {
        static const T empty{};
        return value_ ? *value_ : empty;
    }

    [[nodiscard]] bool failed() const { return !why_failed_.empty(); }
    [[nodiscard]] const std::string& why_failed() const { return why_failed_; }

private:
    std::optional<T> value_;
    std::string why_failed_;
};

}  // namespace cuwhy
