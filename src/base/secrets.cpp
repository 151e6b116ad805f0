#include "base/secrets.hpp"

#include <algorithm>
#include <array>

namespace cuwhy {
namespace {

constexpr std::string_view stars = "***";
constexpr std::string_view ends_a_value = " \t\n\"'&,;)]}";

bool is_in_name(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '-';
}

/// "--hf-token", "DB_PASSWORD" and "apiKey", but not "max_tokens", "eos_token" or "tokenizer".
bool names_a_secret(std::string_view given) {
    constexpr auto endings = std::to_array<std::string_view>({"password", "passwd", "passphrase", "secret", "apikey",
                                                              "accesskey", "secretkey", "privatekey", "wandbkey",
                                                              "signature", "credential", "credentials"});
    constexpr auto of_a_vocabulary = std::to_array<std::string_view>(
        {"eos",   "bos",  "pad",   "unk", "sep",   "cls",     "mask", "per", "next", "last",
         "first", "stop", "start", "end", "image", "special", "max",  "new", "num",  "unexpected"});
    if (given.size() > 64) return false;
    std::string name = lowercase(given);
    std::erase_if(name, [](char c) { return c == '-' || c == '_'; });
    const auto ends_name = [&](std::string_view ending) { return name.ends_with(ending); };
    if (!name.ends_with("token")) return std::ranges::any_of(endings, ends_name) || name == "sig";
    name.resize(name.size() - 5);
    return std::ranges::none_of(of_a_vocabulary, ends_name);
}

bool has_issuers_prefix(std::string_view word) {
    constexpr std::size_t shortest = 20;
    constexpr auto prefixes =
        std::to_array<std::string_view>({"hf_", "sk-", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "AKIA", "xoxb-",
                                         "xoxp-", "nvapi-", "wandb_v1_"});
    return word.size() >= shortest && std::ranges::any_of(word, [](char c) { return c >= 'A' && c <= 'Z'; }) &&
           std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

/// The lead in "password = value" and "password ..... value", as settings are written and printed, one to a line.
std::size_t lead_in_setting(std::string_view name, std::string_view rest) {
    constexpr std::size_t longest = 400;
    const std::string_view line = rest.substr(0, rest.substr(0, longest).find('\n')).substr(0, longest);
    const std::size_t start = line.find_first_not_of(" .=");
    if (start == std::string_view::npos || line.front() != ' ' || line[start - 1] != ' ') return 0;
    const std::string_view sign = trim(line.substr(0, start));
    const std::string_view value = trim(line.substr(start));
    // Models have tokens too, and kernels have signatures.
    const std::string word = lowercase(name);
    const std::size_t shortest = word.ends_with("token") || word == "sig" || word.ends_with("signature") ? 20 : 1;
    const bool is_code = value.size() < shortest || value.find_first_of(" ([\"'") != std::string_view::npos;
    return (sign == "=" || sign.starts_with("....")) && !is_code ? start : 0;
}

/// How much of what follows `name` leads to its secret value; 0 if it has none.
std::size_t lead_to_secret(std::string_view name, std::string_view rest) {
    if ((name == "Bearer" || name == "Basic") && rest.starts_with(' ') &&
        std::min(rest.find_first_of(ends_a_value, 1), rest.size()) > 16)
        return 1;
    if (rest.empty() || !contains("=:\"' ", rest.substr(0, 1)) || !names_a_secret(name)) return 0;
    const std::string_view lead = rest.substr(0, rest.substr(0, 6).find_first_not_of("=:\"' ")).substr(0, 6);
    if (name.starts_with('-') && lead.starts_with(' '))
        return rest.substr(lead.size()).starts_with('-') ? 0 : lead.size();
    if (const std::size_t spaced = lead_in_setting(name, rest); spaced > 0) return spaced;
    // "token = f(x)" is code, and "token: text" prose.
    const bool is_quoted = lead.ends_with('"') || lead.ends_with('\'');
    return lead == "=" || (is_quoted && lead.find_first_of("=:") != std::string_view::npos) ||
                   (lead == ": " && lowercase(name) != "token")
               ? lead.size()
               : 0;
}

}  // namespace

std::string mask_secrets(std::string_view text) {
    std::string masked;
    const auto copy = [&](std::size_t count) {
        masked += text.substr(0, count);
        text.remove_prefix(count);
    };
    const auto hide = [&](std::size_t count) {
        masked += count > 0 ? stars : "";
        text.remove_prefix(std::min(count, text.size()));
    };
    while (!text.empty()) {
        const std::string_view word(text.begin(), std::ranges::find_if_not(text, is_in_name));
        if (text.starts_with("://")) {
            copy(3);
            const std::size_t at = text.substr(0, text.find_first_of("/ \t\n\"'")).rfind('@');
            if (at != std::string_view::npos) hide(at);
        } else if (has_issuers_prefix(word)) {
            hide(word.size());
        } else {
            copy(std::max<std::size_t>(word.size(), 1));
            const std::size_t lead = word.empty() ? 0 : lead_to_secret(word, text);
            if (lead == 0) continue;
            copy(lead);
            const bool is_quoted = masked.back() == '"' || masked.back() == '\'';
            hide(is_quoted ? text.find(masked.back()) : text.find_first_of(ends_a_value));
        }
    }
    return masked;
}

Strings mask_secrets(const Strings& command) {
    Strings masked;
    for (const auto& word : command) {
        const std::string_view name = std::string_view(word).substr(0, word.find('='));
        const bool is_value = !masked.empty() && masked.back().starts_with('-') && names_a_secret(masked.back()) &&
                              !word.starts_with('-');
        const bool is_assignment =
            name.size() < word.size() && std::ranges::all_of(name, is_in_name) && names_a_secret(name);
        masked.push_back(is_value        ? std::string(stars)
                         : is_assignment ? std::string(name) + "=" + std::string(stars)
                                         : mask_secrets(word));
    }
    return masked;
}

}  // namespace cuwhy
