#pragma once

#include <algorithm>

#include "analysis/analyse.hpp"
#include "readers/read.hpp"
#include "render/terminal.hpp"

namespace wiregap {

// All that a user would see of it. Only a UsageError may end that, and not for what wiregap itself saved.
inline std::string explain_anything(const std::string& bytes) {
    Record record;
    try {
        record = read_inputs({{"input", bytes}});
    } catch (const UsageError& error) {
        return printable(error.what());
    }
    const bool was_text = record.cluster.ranks.empty() && !contains(bytes, "format");
    add_stated(record, {bytes.size() % 2 == 0 ? std::optional(BitRate{100e9}) : std::nullopt,
                        bytes.size() % 3 == 0 ? std::optional(2U) : std::nullopt});
    analyse(record);
    const std::string saved = to_json_text(record);
    if (was_text) read_inputs({{"saved", saved}});
    return render_explanation(record, {});
}

inline bool is_harmless(std::string_view output) {
    return std::ranges::none_of(output,
                                [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; }) &&
           !contains(output, "\xc2\x9b");
}

}  // namespace wiregap
