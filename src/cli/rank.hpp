#pragma once

#include "cli/parser/joining.hpp"

namespace wiregap {

// This process's part in a job. If the job fails, the process ends without returning.
ExitCode run_rank(const Job& job, const Membership& membership);

}  // namespace wiregap
