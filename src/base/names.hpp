#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/errors.hpp"

namespace wiregap {

// An enum is named by a function `names_of(Enum)` beside it, which lists its names in order.
template <class E>
concept Named = requires(E value) {
    names_of(value);
};

template <Named E>
constexpr std::string_view name(E value) {
    return names_of(value).at(static_cast<std::size_t>(value));
}

template <Named E>
std::string all_names() {
    std::string list;
    for (const std::string_view entry : names_of(E{})) list.append(list.empty() ? "" : ", ").append(entry);
    return list;
}

template <Named E>
E parse_name(std::string_view word) {
    const auto names = names_of(E{});
    for (std::size_t i = 0; i < names.size(); ++i)
        if (names.at(i) == word) return static_cast<E>(i);
    throw UsageError("'" + std::string(word) + "' is not one of " + all_names<E>());
}

}  // namespace wiregap
