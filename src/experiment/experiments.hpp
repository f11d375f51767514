#pragma once

#include "job/runner.hpp"

namespace wiregap {

// Adds one measurement to the record for each of the request's sizes, and then the findings.
void bench(const Request& request, Runner& runner, Record& record, const Observer& observer);

// Adds measurements until every step of the ladder is decided or the budget ends, and then the diagnosis.
void diagnose(const Request& request, Runner& runner, Record& record, const Observer& observer);

}  // namespace wiregap
