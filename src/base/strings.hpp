#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace wiregap {

inline std::string lower_case(std::string_view words) {
    std::string lower(words);
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
}

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

// What stands before the colon in each entry of a list such as "mlx5_0:1,mlx5_1" or "a:8,b:8".
inline std::vector<std::string_view> names_in(std::string_view list) {
    std::vector<std::string_view> names;
    for (std::size_t at = 0; at < list.size(); at = std::min(list.find(',', at), list.size()) + 1)
        if (const std::size_t end = list.find_first_of(":,", at); end != at)
            names.push_back(list.substr(at, end - at));
    return names;
}

// Quoted, if a shell would make anything else of it.
inline std::string shell_word(const std::string& word) {
    if (std::ranges::all_of(word, [](char c) {
            return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("/._-+,", {&c, 1});
        }))
        return word;
    std::string quoted;
    for (const char c : word) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    return '\'' + quoted + '\'';
}

// "a, b and c"
inline std::string in_prose(const std::vector<std::string_view>& names, std::string_view conjunction) {
    std::string list;
    for (const std::string_view& name : names)
        list.append(list.empty()             ? ""
                    : &name == &names.back() ? ' ' + std::string(conjunction) + ' '
                                             : ", ")
            .append(name);
    return list;
}

// "1 GPU", "8 GPUs"
inline std::string counted(std::size_t count, std::string_view thing) {
    return std::to_string(count) + ' ' + std::string(thing) + (count == 1 ? "" : "s");
}

}  // namespace wiregap
