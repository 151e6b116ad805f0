#pragma once

#include <span>
#include <string_view>

#include "diagnose/finding.hpp"

namespace cuwhy {

/// An error that a log shows, and the causes that can lie behind it.
struct Symptom {
    std::string_view signs;
    std::string_view summary;
    /// Unless this is `possible`, only the first cause is reported.
    Confidence confidence;
    /// The most common first. `id@sign` counts only if the log has that sign, and `id!sign` only if it has not;
    /// an id may have several such conditions.
    std::string_view causes;
    /// Further causes that account for it if the log shows them; `*` is any.
    std::string_view explained_by{};
    std::string_view test = "cuwhy";  ///< the command that tells the causes apart

    [[nodiscard]] bool follows_anything() const { return explained_by.starts_with('*'); }
};

std::span<const Symptom> symptoms();

}  // namespace cuwhy
