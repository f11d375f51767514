#include "job/control/hello.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace wiregap {

std::string encode(const Hello& hello) {
    std::string message = std::to_string(hello.rank);
    for (const auto& [option, value] : hello.terms) message += fmt::format("\n{} {}", option, value);
    return message;
}

std::optional<Hello> decode_hello(const std::string& message) {
    // These words may be printed, so they must be text.
    if (!std::ranges::all_of(message, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }))
        return std::nullopt;
    std::istringstream words(message);
    Hello hello;
    if (!(words >> hello.rank)) return std::nullopt;
    for (std::string option; words >> option;) words >> hello.terms[option];
    return hello;
}

std::optional<std::string> disagreement(const Terms& ours, const Hello& theirs) {
    const auto value = [](const Terms& terms, const std::string& option) {
        return terms.contains(option) ? terms.at(option) : "not given";
    };
    Terms both = ours;
    both.insert(theirs.terms.begin(), theirs.terms.end());
    std::string differences;
    for (const auto& entry : both) {
        const std::string& option = entry.first;
        if (value(ours, option) == value(theirs.terms, option)) continue;
        differences += fmt::format("{}{} is {} on rank 0 and {} on rank {}", differences.empty() ? "" : "; ",
                                   option, value(ours, option), value(theirs.terms, option), theirs.rank);
    }
    return differences.empty() ? std::nullopt : std::optional("the ranks disagree: " + differences);
}

}  // namespace wiregap
