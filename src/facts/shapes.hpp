#pragma once

#include <map>
#include <optional>
#include <vector>

#include "facts/fact.hpp"

/// The containers that stored facts are made of.
namespace cuwhy {

template <typename T, template <typename...> typename Template>
constexpr bool is_instance = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <typename T>
concept Optional = is_instance<T, std::optional>;
template <typename T>
concept AnyFact = is_instance<T, Fact>;
template <typename T>
concept List = is_instance<T, std::vector>;
template <typename T>
concept Table = is_instance<T, std::map>;

}  // namespace cuwhy
