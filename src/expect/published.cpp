#include "expect/published.hpp"

#include <tuple>

#include "base/strings.hpp"

namespace wiregap {

std::optional<Nvlinks> nvlinks_of(const std::string& model) {
    const auto names = [&](const char* part) { return contains(model, part); };
    if (names("PCIe") || names("PCIE") || names("NVL") || names("GH200")) return std::nullopt;
    for (const auto& [name, count, gigabytes] : {std::tuple("B200", 18U, 50.0),
                                                 {"B300", 18, 50},
                                                 {"H100", 18, 25},
                                                 {"H200", 18, 25},
                                                 {"H800", 8, 25},
                                                 {"H20", 18, 25},
                                                 {"A100-SXM", 12, 25},
                                                 {"A100 SXM", 12, 25},
                                                 {"A800-SXM", 8, 25},
                                                 {"V100-SXM", 6, 25},
                                                 {"P100-SXM", 4, 20}})
        if (names(name)) return Nvlinks{count, {gigabytes * 1e9}};
    return std::nullopt;
}

ByteRate published_rate(unsigned nodes, bool since_april_2025) {
    if (nodes <= 2) return {43e9};
    return {since_april_2025 ? (nodes <= 4 ? 57e9 : 50e9) : (nodes <= 4 ? 44e9 : 45e9)};
}

}  // namespace wiregap
