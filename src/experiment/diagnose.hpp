#pragma once

#include "job/runner.hpp"

namespace wiregap {

// Runs the pilot and the experiments within the request's budget, and adds their measurements, the diagnosis
// and its findings to the record.
void diagnose(const Request& request, Runner& runner, Record& record, const Observer& observer);

}  // namespace wiregap
