#pragma once

#include "job/runner.hpp"

namespace wiregap {

// Adds one measurement to the record for each of the request's sizes.
void bench(const Request& request, Runner& runner, Record& record, const Observer& observer);

}  // namespace wiregap
