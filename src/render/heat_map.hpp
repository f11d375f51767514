#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/record.hpp"

namespace wiregap {

// A scan's survey, from each row to each column. In a large cluster a row holds several neighbouring ports,
// and a cell shows the worst of its pairs.
struct HeatMap {
    struct Cell {
        std::optional<ByteRate> rate{};  // none if nothing was tried, or nothing arrived
        bool failed = false;
    };

    std::vector<std::string> labels;
    std::size_t ports_a_row = 1;  // at most
    std::vector<Cell> cells{};

    const Cell& at(std::size_t from, std::size_t to) const { return cells.at(from * labels.size() + to); }
};

HeatMap heat_map_of(const Cluster& cluster, const Scan& scan, std::size_t most_rows);

// A head, and a row for each of the slowest.
std::vector<std::vector<std::string>> incast_rows(const Cluster& cluster, const Scan& scan);

}  // namespace wiregap
