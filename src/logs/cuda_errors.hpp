#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "logs/regex.hpp"

namespace cuwhy::logs {

/// Finds errors of the CUDA driver and runtime in a line, by name, by message or by number.
class CudaErrorReader {
public:
    CudaErrorReader();

    /// A line must hold one of these to be worth reading.
    [[nodiscard]] static Strings triggers();

    struct Found {
        int code;  ///< in today's numbering
        std::size_t start;
        std::size_t end;
    };
    /// The first in the line, if any. A name or a message is believed over a number beside it.
    [[nodiscard]] std::optional<Found> read(std::string_view line) const;

private:
    [[nodiscard]] std::optional<Found> by_name(std::string_view line) const;
    [[nodiscard]] std::optional<Found> by_message(std::string_view line) const;
    [[nodiscard]] std::optional<Found> by_number(std::string_view line) const;

    Regex name_;
    Regex message_;
    Regex speaks_of_cuda_;
    Regex number_;
};

}  // namespace cuwhy::logs
