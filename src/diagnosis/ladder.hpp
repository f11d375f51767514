#pragma once

#include "diagnosis/experiments.hpp"

namespace wiregap {

// Builds the steps from the record's measurements, as far down as they reach.
Diagnosis build_ladder(const Record& record, const Experiments& experiments);

}  // namespace wiregap
