#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.hpp"

namespace wiregap {

// "a_b, c" gives "a-b" and "c".
inline std::vector<std::string> names_of_enumerators(std::string_view list) {
    std::vector<std::string> names(1);
    for (const char c : list) {
        if (c == ',') names.emplace_back();
        if (c != ',' && c != ' ') names.back() += c == '_' ? '-' : c;
    }
    return names;
}

// An enum is named by a function `names_of(Enum)` beside it, which lists its names in order. This declares
// both, where the names are the enumerators with dashes for underscores.
#define WIREGAP_ENUM(Enum, ...)                                                           \
    enum class Enum;                                                                      \
    inline const std::vector<std::string>& names_of(Enum) {                               \
        static const std::vector<std::string> names = names_of_enumerators(#__VA_ARGS__); \
        return names;                                                                     \
    }                                                                                     \
    enum class Enum { __VA_ARGS__ }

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
    const auto& names = names_of(E{});
    for (std::size_t i = 0; i < names.size(); ++i)
        if (names.at(i) == word) return static_cast<E>(i);
    throw UsageError("'" + std::string(word) + "' is not one of " + all_names<E>());
}

}  // namespace wiregap
