#pragma once

#include <tl/expected.hpp>

#include <string>
#include <system_error>
#include <utility>

namespace cuwhy {

/// A failed operation, worded for the user.
struct Error {
    std::string message;
    int system_code = 0;  ///< errno, where there was one
};

template <typename T = void>
using Result = tl::expected<T, Error>;

inline tl::unexpected<Error> failure(std::string message) {
    return tl::unexpected(Error{std::move(message)});
}

inline tl::unexpected<Error> failure(Error error) {
    return tl::unexpected(std::move(error));
}

inline std::string system_message(int code) {
    return std::generic_category().message(code);
}

inline tl::unexpected<Error> system_failure(const std::string& subject, int code) {
    return tl::unexpected(Error{subject + ": " + system_message(code), code});
}

}  // namespace cuwhy
