#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuwhy::nvidia {

/// NCCL_SOCKET_IFNAME or NCCL_IB_HCA, as NCCL reads them: prefixes with optional ports, separated by commas. A leading
/// `^` excludes them, and `=` makes them whole names.
class NcclFilter {
public:
    explicit NcclFilter(std::string_view text);

    [[nodiscard]] bool admits(std::string_view name, std::optional<unsigned> port = std::nullopt) const;
    /// Whether it asks for this very name, and not for a family of them.
    [[nodiscard]] bool names(std::string_view name) const;

private:
    struct Entry {
        std::string name;
        std::optional<unsigned> port;
    };

    std::vector<Entry> entries_;
    bool excludes_;
    bool exact_ = false;
};

}  // namespace cuwhy::nvidia
