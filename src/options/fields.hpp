#pragma once

// Makes an option's Field from a pointer to the member that holds its value.

#include "options/table.hpp"
#include "options/values.hpp"

namespace wiregap {

// The canonical spelling of a value, which parses back to the same value. Empty if it is unset.
template <class T>
std::string spelled(const T& value) {
    if constexpr (requires { argument(value); }) {
        return argument(value);
    } else if constexpr (requires { value.has_value(); }) {
        return value ? spelled(*value) : "";
    } else if constexpr (requires { value.c_str(); }) {
        return value;
    } else if constexpr (requires { value.begin(); }) {
        std::string list;
        for (const auto& entry : value) list.append(list.empty() ? "" : ",").append(spelled(entry));
        return list;
    } else if constexpr (std::same_as<T, bool>) {
        return value ? "on" : "off";
    } else if constexpr (Named<T>) {
        return std::string(name(value));
    } else {
        return fmt::format("{}", value);
    }
}

template <auto member>
using ValueOf = typename std::remove_reference_t<decltype(std::declval<Arguments&>().*member)>::value_type;

template <auto member, auto parse>
void parse_into(Arguments& given, const std::string& word) {
    given.*member = parse(word);
}

template <auto member>
std::string spell(const Request& request) {
    if constexpr (std::same_as<decltype(member), bool Request::*>) {
        return request.*member ? "given" : "";
    } else if constexpr (std::is_invocable_v<decltype(member), const Request&>) {
        return spelled(request.*member);
    } else {
        return "";  // it is no part of the request
    }
}

template <class T, std::uint64_t least, std::uint64_t most>
T parse_number(std::string_view word) {
    return static_cast<T>(parse_count(word, least, most));
}
inline bool parse_flag(std::string_view /*word*/) { return true; }

template <auto member, auto parse, std::string (*choices)() = nullptr>
constexpr Field field{parse_into<member, parse>, spell<member>, choices};
template <auto member, std::uint64_t least, std::uint64_t most>
constexpr Field number = field<member, parse_number<ValueOf<member>, least, most>>;
template <auto member>
constexpr Field choice = field<member, parse_name<ValueOf<member>>, all_names<ValueOf<member>>>;
template <auto member>
constexpr Field flag = field<member, parse_flag>;

template <auto option, auto member>
constexpr Setting sets{[](const Request& request, Settings& settings) {
                           if (const auto& value = request.*option) settings.*member = *value;
                       },
                       [](Request& request, const Settings& wanted, const Settings& otherwise) {
                           if (wanted.*member == otherwise.*member) return false;
                           request.*option = wanted.*member;
                           return true;
                       }};

}  // namespace wiregap
