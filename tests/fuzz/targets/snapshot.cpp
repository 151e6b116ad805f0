#include <nlohmann/json.hpp>

#include <random>

#include "base/json_text.hpp"
#include "diagnose/check.hpp"
#include "diagnose/compare/traits.hpp"
#include "facts/codec.hpp"
#include "facts/mask.hpp"
#include "fuzz.hpp"
#include "report/holders.hpp"
#include "report/markdown.hpp"
#include "report/prometheus.hpp"
#include "report/text.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace {

using Json = nlohmann::ordered_json;

void gather(Json& value, std::vector<Json*>& all) {
    all.push_back(&value);
    if (!value.is_structured()) return;
    for (Json& part : value) gather(part, all);
}

void change(Json& value, std::minstd_rand& random) {
    constexpr auto numbers = std::to_array<std::int64_t>(
        {-1, 0, 1, 2, 7, 35, 46, 100, 304, 803, 999, INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX});
    if (value.is_boolean()) {
        value = !value.get<bool>();
    } else if (value.is_number()) {
        value = numbers.at(random() % numbers.size());
    } else if (value.is_string()) {
        auto text = value.get<std::string>();
        const std::size_t size = text.size();
        text.resize(size + 32);
        const bool empties = random() % 4 == 0;
        text.resize(empties ? 0 : LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
        value = text;
    } else if (value.is_array() && !value.empty() && random() % 2 == 0) {
        value.push_back(Json(value.back()));
    } else {
        value = value.is_array() ? Json::array() : Json();
    }
}

}  // namespace

/// Changed bytes seldom leave valid JSON, so most changes are to a value, and reach the rules.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
    std::minstd_rand random(seed);
    auto snapshot = cuwhy::parse_json({reinterpret_cast<char*>(data), size});
    if (!snapshot || random() % 8 == 0) return LLVMFuzzerMutate(data, size, room);
    std::vector<Json*> values;
    gather(*snapshot, values);
    change(*values.at(random() % values.size()), random);
    return cuwhy::dump_json(*snapshot, -1).copy(reinterpret_cast<char*>(data), room);
}

void cuwhy::fuzz::feed(std::string_view bytes) {
    const auto machine = read_snapshot(bytes);
    if (!machine) return;
    const Diagnosis diagnosis = diagnose_machine(*machine, {});
    render(diagnosis);
    require_inert(check_text(*machine, diagnosis, {.verbose = true}));
    require_inert(check_markdown(*machine, diagnosis));
    require_inert(check_prometheus(*machine, diagnosis));
    require_inert(who_text(*machine, diagnose_occupancy(*machine, {}), {.verbose = true}));
    require_inert(who_json(*machine, diagnosis));
    std::ignore = profile_of(*machine);
    require(read_snapshot(write_snapshot(masked(*machine))).has_value(), "what is written can be read");
}
