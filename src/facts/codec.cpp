#include "facts/codec.hpp"

#include <nlohmann/json.hpp>

#include <stdexcept>

#include "base/format.hpp"
#include "base/json_text.hpp"
#include "facts/layout.hpp"
#include "facts/layout_ranks.hpp"
#include "facts/shapes.hpp"

namespace cuwhy {
namespace {

using Json = nlohmann::ordered_json;

/// JSON has only texts for keys, so this is stored as a list of pairs.
template <typename T>
concept PairList = Table<T> && !std::is_same_v<typename T::key_type, std::string>;

template <typename T>
Json to_stored(T& value) {
    if constexpr (Optional<T>) {
        return value ? to_stored(*value) : Json();
    } else if constexpr (AnyFact<T>) {
        if (value.failed()) return Json::object({{failure_key, value.why_failed()}});
        return value ? to_stored(*value) : Json();
    } else if constexpr (is_instance<T, std::pair>) {
        auto first = value.first;
        return Json::array({to_stored(first), to_stored(value.second)});
    } else if constexpr (List<T> || PairList<T>) {
        Json list = Json::array();
        for (auto& element : value) list.push_back(to_stored(element));
        return list;
    } else if constexpr (Table<T>) {
        Json table = Json::object();
        for (auto& [key, element] : value) table[key] = to_stored(element);
        return table;
    } else if constexpr (std::is_enum_v<T>) {
        const auto names = stored_names(value);
        return std::string(std::ranges::find(names, value, &StoredName<T>::first)->second);
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
        return value;
    } else {
        Json object = Json::object();
        const auto write_field = [&](const char* key, auto& member) {
            if (Json stored = to_stored(member); !stored.is_null()) object[key] = std::move(stored);
        };
        each_field(value, write_field);
        return object;
    }
}

/// Thrown within this file only, so that the recursive reader need not pass every failure up by hand.
class Damaged : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

void require(bool condition, const Json& stored, const std::string& where, std::string_view kind) {
    if (condition) return;
    if (stored.is_null()) throw Damaged(formatted("{} is missing", where));
    throw Damaged(formatted("{} is not {}", where, kind));
}

template <typename T>
void read_scalar(const Json& stored, T& value, const std::string& where) {
    if constexpr (std::is_same_v<T, bool>) {
        require(stored.is_boolean(), stored, where, "true or false");
    } else if constexpr (std::is_integral_v<T>) {
        using Number = std::conditional_t<std::is_same_v<T, char>, signed char, T>;
        const bool fits = stored.is_number_unsigned()
                              ? std::in_range<Number>(stored.get<std::uint64_t>())
                              : stored.is_number_integer() && std::in_range<Number>(stored.get<std::int64_t>());
        require(fits, stored, where, "a whole number in range");
    } else if constexpr (std::is_floating_point_v<T>) {
        require(stored.is_number(), stored, where, "a number");
    } else {
        require(stored.is_string(), stored, where, "text");
    }
    value = stored.get<T>();
}

template <typename T>
void from_stored(const Json& stored, T& value, const std::string& where) {
    if constexpr (Optional<T> || AnyFact<T>) {
        if (stored.is_null()) return;
        if constexpr (AnyFact<T>) {
            if (stored.contains(failure_key)) {
                std::string why;
                read_scalar(stored[failure_key], why, where);
                value = failure(why);
                return;
            }
        }
        std::remove_cvref_t<decltype(*value)> inner{};
        from_stored(stored, inner, where);
        value = std::move(inner);
    } else if constexpr (List<T>) {
        require(stored.is_array(), stored, where, "a list");
        for (const Json& element : stored) from_stored(element, value.emplace_back(), where + "[]");
    } else if constexpr (is_instance<T, std::pair>) {
        require(stored.is_array() && stored.size() == 2, stored, where, "a pair");
        from_stored(stored[0], value.first, where);
        from_stored(stored[1], value.second, where);
    } else if constexpr (PairList<T>) {
        std::vector<std::pair<typename T::key_type, typename T::mapped_type>> pairs;
        from_stored(stored, pairs, where);
        value.insert(std::make_move_iterator(pairs.begin()), std::make_move_iterator(pairs.end()));
    } else if constexpr (Table<T>) {
        require(stored.is_object(), stored, where, "an object");
        for (const auto& entry : stored.items()) from_stored(entry.value(), value[entry.key()], where);
    } else if constexpr (std::is_enum_v<T>) {
        std::string name;
        read_scalar(stored, name, where);
        const auto names = stored_names(value);
        const auto found = std::ranges::find(names, name, &StoredName<T>::second);
        require(found != names.end(), stored, where, "a known value");
        value = found->first;
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
        read_scalar(stored, value, where);
    } else {
        require(stored.is_object(), stored, where, "an object");
        const Json absent;
        const auto read_field = [&](const char* key, auto& member) {
            const auto found = stored.find(key);
            from_stored(found == stored.end() ? absent : *found, member, where + "." + key);
        };
        each_field(value, read_field);
    }
}

template <typename T>
Result<T> decode(const Json& stored) {
    try {
        T value;
        from_stored(stored, value, "");
        return value;
    } catch (const Damaged& damage) {
        return failure(formatted("damaged snapshot: {}", std::string_view(damage.what())));
    }
}

}  // namespace

std::string write_snapshot(Machine machine) {
    Json snapshot = {{format_key, snapshot_format}, {"written_by", "cuwhy " CUWHY_VERSION}};
    snapshot.update(to_stored(machine));
    return dump_json(snapshot, 2) + "\n";
}

Result<Machine> read_snapshot(std::string_view text) {
    const auto stored = parse_json(text);
    if (!stored) {
        const bool began_as_one = contains(text, format_key);
        return failure(
            formatted("{}: {}", began_as_one ? "damaged snapshot" : "not a cuwhy snapshot", stored.error().message));
    }
    const auto format = stored->find(format_key);
    if (format == stored->end()) return failure("not a cuwhy snapshot: make one with `cuwhy snapshot`");
    if (!format->is_number_unsigned() || *format == 0)
        return failure("damaged snapshot: its format version is no version");
    if (*format > snapshot_format) {
        return failure(formatted("snapshot format {} is newer than this cuwhy reads (up to {}): upgrade cuwhy",
                                 format->dump(), snapshot_format));
    }
    return decode<Machine>(*stored);
}

Json write_ranks(Ranks ranks) {
    return to_stored(ranks);
}

Result<Ranks> read_ranks(const Json& stored) {
    try {
        Ranks ranks;
        from_stored(stored, ranks, "ranks[]");
        if (!is_consistent(ranks)) return failure("a number in its ranks is out of range");
        return ranks;
    } catch (const Damaged& damage) {
        return failure(damage.what());
    }
}

std::string write_inspection(Inspection inspection) {
    return dump_json(to_stored(inspection), -1) + "\n";
}

Result<Inspection> read_inspection(std::string_view line) {
    return parse_json(line).and_then(decode<Inspection>);
}

template <typename Report>
std::string write_message(Probed<Report> probed) {
    return dump_json(to_stored(probed), -1) + "\n";
}

template <typename Report>
Result<Probed<Report>> read_message(std::string_view line) {
    return parse_json(line).and_then(decode<Probed<Report>>);
}

template std::string write_message(Probed<DevicesReport>);
template std::string write_message(Probed<NvmlReport>);
template std::string write_message(Probed<HoldersReport>);
template std::string write_message(Probed<CudaReport>);
template std::string write_message(Probed<BothNamesReport>);
template std::string write_message(Probed<CufileReport>);
template Result<Probed<DevicesReport>> read_message(std::string_view);
template Result<Probed<NvmlReport>> read_message(std::string_view);
template Result<Probed<HoldersReport>> read_message(std::string_view);
template Result<Probed<CudaReport>> read_message(std::string_view);
template Result<Probed<BothNamesReport>> read_message(std::string_view);
template Result<Probed<CufileReport>> read_message(std::string_view);

}  // namespace cuwhy
