#pragma once

#include <rapidcheck.h>

#include "facts/layout.hpp"
#include "facts/shapes.hpp"

namespace cuwhy {

/// Valid UTF-8 with what JSON must escape.
inline std::string any_text() {
    const auto piece = rc::gen::element<std::string>("a", "GPU-1", "/", " ", "\"", "\\", "\n", std::string(1, '\0'),
                                                     "\x1b", "\x7f", "é", "試", "\U0001F600", "unavailable");
    return join(*rc::gen::resize(4, rc::gen::container<Strings>(piece)), "");
}

/// Gives every stored field a random value. Call it within a property.
template <typename T>
void fill(T& value) {
    const auto choose = [](std::size_t count) {
        return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, count));
    };
    if constexpr (Optional<T> || AnyFact<T>) {
        const std::size_t state = choose(5);
        if constexpr (AnyFact<T>) {
            if (state == 1) value = failure("because " + any_text());
        }
        if (state < 2) return;
        std::remove_cvref_t<decltype(*value)> known{};
        fill(known);
        value = std::move(known);
    } else if constexpr (List<T>) {
        value.resize(choose(3));
        for (auto& element : value) fill(element);
    } else if constexpr (Table<T>) {
        for (std::size_t left = choose(3); left > 0; --left) fill(value["KEY " + any_text()]);
    } else if constexpr (std::is_enum_v<T>) {
        const auto names = stored_names(value);
        value = names.at(choose(names.size())).first;
    } else if constexpr (std::is_same_v<T, std::string>) {
        value = any_text();
    } else if constexpr (std::is_arithmetic_v<T>) {
        value = *rc::gen::arbitrary<T>();
    } else {
        const auto fill_field = [](const char* /*key*/, auto& member) { fill(member); };
        each_field(value, fill_field);
    }
}

/// Every value in it, in order. It shares no code with the snapshot's writer.
template <typename T>
void flatten(T& value, Strings& values) {
    if constexpr (Optional<T> || AnyFact<T>) {
        if constexpr (AnyFact<T>) values.push_back(value.why_failed());
        values.emplace_back(value ? "known" : "not known");
        if (value) flatten(*value, values);
    } else if constexpr (List<T>) {
        values.push_back(std::to_string(value.size()));
        for (auto& element : value) flatten(element, values);
    } else if constexpr (Table<T>) {
        for (auto& [key, element] : value) {
            values.push_back(key);
            flatten(element, values);
        }
    } else if constexpr (std::is_same_v<T, std::string>) {
        values.push_back(value);
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
        values.emplace_back(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
        const auto flatten_field = [&](const char* /*key*/, auto& member) { flatten(member, values); };
        each_field(value, flatten_field);
    }
}

}  // namespace cuwhy
