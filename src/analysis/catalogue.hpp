#pragma once

#include "causes/cause.hpp"

namespace wiregap {

// The most often met first.
const std::vector<const Cause*>& catalogue();
const Cause* find_cause(std::string_view id);

// What the record's evidence says of one cause.
Result check(const Cause& cause, const Record& record);

// From the rung above to this one, which must be one of the experiments' choices.
Change change_to(const Rung& rung, const Experiments& experiments, const Cluster& cluster,
                 const Measurement* measured = nullptr);
// The step of the cause that this change is an instance of.
Step step_for(const Change& change);

}  // namespace wiregap
