#pragma once

#include "compare/figure.hpp"

namespace wiregap {

struct FigurePair {
    Figure before, after;
    std::string label;  // their variant, and the settings that tell them from others of their size
};

struct Matching {
    std::vector<FigurePair> pairs{};  // in the old side's order
    std::vector<std::string> only_old{}, only_new{};
};

// Figures match if they mean the same. A setting may differ, unless it tells apart the figures of one side.
// Those that nothing tells apart are runs of one command, and count as one.
Matching match_figures(std::vector<Figure> before, std::vector<Figure> after);

// "write of 64 KiB, both ways"
std::string describe(const std::string& workload, std::optional<Bytes> bytes, const std::string& label);

}  // namespace wiregap
