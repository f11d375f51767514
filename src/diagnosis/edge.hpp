#pragma once

#include "diagnosis/descent.hpp"
#include "diagnosis/experiments.hpp"

namespace wiregap {

// Whether it is so far below its ceiling that the gap could count.
bool falls_short(const Measurement& edge);
// Whether only the experiment with more streams can say why.
bool needs_more_streams(const Record& record, const Experiments& experiments);
// Whether more streams were faster, and only the load of one that does not poll can say if its core held it
// back.
bool needs_the_load_of_one_stream(const Record& record, const Experiments& experiments);

// The top of the ladder: from the port's rating, if there is one, down to the slowest edge alone.
void descend_to_edge(Descent& descent, const Record& record, const Experiments& experiments,
                     const Measurement& edge, std::vector<std::string>& cleared);

}  // namespace wiregap
