#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

namespace cuwhy {

/// The first element that passes `test`, or null.
template <typename Range, typename Test>
auto* find_first(Range& range, Test test) {
    const auto found = std::find_if(std::begin(range), std::end(range), test);
    return found == std::end(range) ? nullptr : &*found;
}

template <typename Range, typename Value>
bool holds(const Range& range, const Value& value) {
    return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

template <typename T>
void append(std::vector<T>& to, std::vector<T> more) {
    to.insert(to.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

}  // namespace cuwhy
