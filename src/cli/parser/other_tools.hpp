#pragma once

// The flags that scripts for perftest and nccl-tests have.

#include "options/options.hpp"

namespace wiregap {

// Turns those that wiregap takes into its own options. Throws a UsageError for what it cannot do.
void adopt_flags_of_other_tools(Arguments& given, bool is_under_a_launcher);

// What to give in place of a flag that wiregap does not take, if the workload's usual tool has it.
std::optional<std::string> equivalent_of(std::string_view flag, Workload workload);

}  // namespace wiregap
