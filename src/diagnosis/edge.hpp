#pragma once

#include "diagnosis/descent.hpp"
#include "diagnosis/experiments.hpp"

namespace wiregap {

// Whether the edge alone is so far below its ceiling that the experiment with more streams is needed.
bool falls_short(const Measurement& edge);

// The top of the ladder: from the port's rating, if there is one, down to the slowest edge alone.
void descend_to_edge(Descent& descent, const Record& record, const Experiments& experiments,
                     const Measurement& edge, std::vector<std::string>& cleared);

}  // namespace wiregap
