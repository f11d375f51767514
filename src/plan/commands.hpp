#pragma once

#include "model/record.hpp"

namespace wiregap {

// The command line that measures this plan again, on the record's job.
std::string bench_command(const Plan& plan, const Record& record);

}  // namespace wiregap
