#include "facts/mask.hpp"

#include <cctype>
#include <functional>

#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "facts/layout.hpp"
#include "facts/layout_active.hpp"
#include "facts/shapes.hpp"

namespace cuwhy {
namespace {

/// Names that are ordinary words in the facts. They identify nobody, and replacing them would change the diagnosis.
constexpr auto ordinary_words = std::to_array<std::string_view>({
    "root",   "nobody",  "user",    "host",   "localhost", "nvidia", "nouveau", "cuda",  "gpu",   "kubernetes",
    "docker", "podman",  "ubuntu",  "debian", "fedora",    "centos", "rhel",    "rocky", "linux", "dev",
    "lib",    "lib64",   "usr",     "opt",    "local",     "home",   "proc",    "sys",   "all",   "none",
    "void",   "compute", "utility", "compat", "stubs",     "vm",     "so",      "wsl",
});

template <typename T>
void each_text(T& value, const std::function<void(std::string&)>& change) {
    if constexpr (std::is_same_v<T, std::string>) {
        change(value);
    } else if constexpr (Optional<T> || AnyFact<T>) {
        if (value) each_text(*value, change);
        if constexpr (AnyFact<T>) {
            if (!value.failed()) return;
            std::string why = value.why_failed();
            change(why);
            value = failure(why);
        }
    } else if constexpr (List<T>) {
        for (auto& element : value) each_text(element, change);
    } else if constexpr (Table<T>) {
        for (auto& entry : value) each_text(entry.second, change);
    } else if constexpr (std::is_class_v<T>) {
        const auto visit_field = [&](const char* /*key*/, auto& member) { each_text(member, change); };
        each_field(value, visit_field);
    }
}

bool is_word_character(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0;
}

void replace_word(std::string& text, const std::string& word, const std::string& replacement) {
    for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
        const auto end = at + word.size();
        const bool starts_word = at == 0 || !is_word_character(text[at - 1]);
        if (!starts_word || (end < text.size() && is_word_character(text[end]))) continue;
        text.replace(at, word.size(), replacement);
        at += replacement.size() - 1;
    }
}

class Pseudonyms {
public:
    void add(const std::string& name, std::string_view kind) {
        constexpr std::size_t shortest_number = 6;  // a shorter one may be a uid, a job or part of a version
        const bool has_letter = std::ranges::any_of(name, [](char c) { return is_word_character(c) && !is_digit(c); });
        if ((!has_letter && name.size() < shortest_number) || holds(ordinary_words, name) || is_pseudonym(name)) return;
        replacements_.emplace(name, pseudonym(name, kind));
    }

    /// As a whole, since the folders above a home can name a group.
    void add_home(const std::string& folder, const std::string& user) {
        const std::string name = file_name(folder);
        if (name == user || name.empty() || holds(ordinary_words, name) || is_pseudonym(name)) return;
        add(name, "user");
        replacements_.emplace(folder, "/home/" + pseudonym(user.empty() ? name : user, "user"));
    }

    void add_owners_of_homes(std::string_view text) {
        for (const std::string_view parent : {"/home/", "/homes/", "/users/", "/Users/"}) {
            for (auto at = text.find(parent); at != std::string_view::npos; at = text.find(parent, at + 1)) {
                const auto rest = text.substr(at + parent.size());
                add(std::string(rest.substr(0, rest.find_first_of("/:;,\t\n'\""))), "user");
            }
        }
    }

    void apply(std::string& text) const {
        for (const auto& [name, replacement] : replacements_) replace_word(text, name, replacement);
    }

private:
    static constexpr std::size_t digits = 8;

    static std::string pseudonym(std::string_view name, std::string_view kind) {
        const std::uint64_t hash = stable_hash(name);
        return formatted("{}-{:0{}x}", kind, (hash ^ (hash >> 32U)) & 0xffffffffU, digits);
    }

    static bool is_pseudonym(std::string_view name) {
        return (name.starts_with("user-") || name.starts_with("host-")) && name.size() == 5 + digits &&
               parse_number<std::uint64_t>(name.substr(5), 16);
    }

    struct LongestFirst {
        bool operator()(const std::string& a, const std::string& b) const {
            return a.size() != b.size() ? a.size() > b.size() : a < b;
        }
    };
    std::map<std::string, std::string, LongestFirst> replacements_;
};

}  // namespace

Machine masked(Machine machine) {
    Pseudonyms pseudonyms;
    for (const auto& host : {machine.visit.host, machine.variables.get("SLURMD_NODENAME")}) {
        pseudonyms.add(host, "host");
        pseudonyms.add(host.substr(0, host.find('.')), "host");
    }
    pseudonyms.add(machine.visit.user, "user");
    for (const auto& name : machine.visit.other_names) pseudonyms.add(name, "user");
    machine.visit.masked = true;
    pseudonyms.add_home(machine.visit.home, machine.visit.user);
    if (machine.probes.holders) {
        for (auto& process : machine.probes.holders->report.processes) {
            pseudonyms.add(process.user, "user");
            process.command = process.name;  // arguments can hold anything, passwords included
        }
    }
    each_text(machine, [&](const std::string& text) { pseudonyms.add_owners_of_homes(text); });
    each_text(machine.test, [&](const std::string& text) { pseudonyms.add_owners_of_homes(text); });
    each_text(machine, [&](std::string& text) { pseudonyms.apply(text); });
    each_text(machine.test, [&](std::string& text) { pseudonyms.apply(text); });
    return machine;
}

}  // namespace cuwhy
