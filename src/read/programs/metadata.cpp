#include "read/programs/metadata.hpp"

#include "base/ranges.hpp"
#include "facts/requirements.hpp"

namespace cuwhy {
namespace {

/// `marker` is in lower case, without spaces or quotes.
bool marker_holds_here(std::string_view marker, std::string_view name) {
#ifdef __aarch64__
    constexpr std::string_view processor = "aarch64";
#else
    constexpr std::string_view processor = "x86_64";
#endif
    // An extra says which cuDNN a framework was built with, and JAX's which other libraries it accepts.
    const bool names_a_library =
        name.starts_with("nvidia-cudnn-cu") || (name.starts_with("nvidia-") && contains(marker, "extra==with-cuda"));
    if (contains(marker, "extra==") && !names_a_library) return false;
    if (contains(marker, "!=linux") || contains(marker, "python_version")) return false;
    if ((contains(marker, "==darwin") || contains(marker, "==win")) && !contains(marker, "==linux")) return false;
    if (contains(marker, "platform_machine!=" + std::string(processor))) return false;
    return !contains(marker, "platform_machine==") || contains(marker, processor);
}

}  // namespace

Strings read_requirements(std::string_view metadata) {
    constexpr std::string_view key = "Requires-Dist:";
    Strings requirements;
    Strings repeated;
    for (const auto line : split(metadata.substr(0, metadata.find("\n\n")), '\n')) {
        if (!line.starts_with(key)) continue;
        std::string text = lowercase(line.substr(key.size()));
        std::erase_if(text, [](char letter) { return contains(" ()'\"\r", {&letter, 1}); });
        const auto semicolon = std::min(text.find(';'), text.size());
        const std::string wanted = text.substr(0, semicolon);
        const std::string name = normalised_name(required_name(wanted));
        if (contains(wanted, "@") || !marker_holds_here(text.substr(semicolon), name)) continue;
        const std::string requirement = name + wanted.substr(std::min(wanted.find_first_of("<>=!~"), wanted.size()));
        if (const std::string earlier = requirement_on(requirements, name); earlier.empty()) {
            requirements.push_back(requirement);
        } else if (earlier != requirement) {
            repeated.push_back(name);
        }
    }
    std::erase_if(requirements, [&](const std::string& one) { return holds(repeated, required_name(one)); });
    return requirements;
}

}  // namespace cuwhy
