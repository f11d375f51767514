#pragma once

#include <string>
#include <vector>

#include "model/measurement.hpp"

namespace wiregap {

// One column of one row of a table.
struct Cell {
    std::string head;
    std::size_t width;
    std::string figure;
    std::string unit{};
};

std::string line_of(const std::vector<Cell>& cells, std::string Cell::*part);
// The half-width of the rate's interval, as in "±1.2%".
std::string margin(const Measurement& measurement);
// A sentence with all bytes over all time, if the median hides that this is lower.
std::optional<std::string> sustained_words(const Measurement& m);
// A dash where there are too few values to tell.
std::string time_at(const Measurement& measurement, double share);

// What tells a row of copy or of a disk from the others, and the path that it took.
Cell variant_of(const Plan& plan);
Cell path_cell(const Measurement& measurement);

// DeepEP's figures, then the bytes on the NICs.
std::vector<Cell> cells_of_moe(const Measurement& measurement);
std::string legend_of_moe(const Measurement& first);

// nccl-tests' columns, in its units, and then wiregap's.
std::vector<Cell> cells_of_a_collective(const Measurement& measurement);

}  // namespace wiregap
