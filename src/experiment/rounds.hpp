#pragma once

#include "experiment/design.hpp"

namespace wiregap {

// Measures every rung once a round, so that whatever drifts on the machine touches all rungs alike. It adds
// measurements to the record until every step is decided or the budget ends.
void run_rounds(const Design& design, Seconds budget, Runner& runner, Record& record,
                const Observer& observer);

}  // namespace wiregap
