#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>

#include "analysis/analyse.hpp"
#include "readers/read.hpp"

namespace wiregap {

inline std::string sample(const std::string& tool) {
    std::ostringstream text;
    text << std::ifstream(std::filesystem::path(WIREGAP_SAMPLES) / (tool + ".txt")).rdbuf();
    return text.str();
}

inline std::vector<std::string> sampled_tools() {
    std::vector<std::string> tools;
    for (const auto& entry : std::filesystem::directory_iterator(WIREGAP_SAMPLES))
        tools.push_back(entry.path().stem());
    std::ranges::sort(tools);
    return tools;
}

// Everywhere. There must be one, or a test would check the text as it was.
inline std::string with(std::string text, const std::string& old, const std::string& replacement) {
    if (!contains(text, old)) throw std::logic_error("the text lacks " + old);
    for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += replacement.size())
        text.replace(at, old.size(), replacement);
    return text;
}

inline Record explained(const std::string& text, std::optional<double> gigabits = {},
                        std::optional<unsigned> nodes = {}) {
    Record record = read_inputs({{"text", text}});
    add_stated(record, {gigabits ? std::optional(BitRate{*gigabits * 1e9}) : std::nullopt, nodes});
    analyse(record);
    return record;
}

}  // namespace wiregap
