#pragma once

// The flags that scripts for perftest and nccl-tests have.

#include <span>

#include "options/options.hpp"

namespace wiregap {

// Turns those that wiregap takes into its own options. Throws a UsageError for what it cannot do.
void adopt_flags_of_other_tools(Arguments& given, bool is_under_a_launcher);

// What to give in place of a flag that wiregap does not take, if the workload's usual tool has it.
std::optional<std::string> equivalent_of(std::string_view flag, Workload workload);

// What another tool means by the short form of the option that this error begins with; else empty.
std::string hint_for(std::string_view error);

// On a line that is written for perftest or nccl-tests, -w or -t would silently mean something else.
void refuse_flags_of_two_meanings(std::span<const std::string> arguments, const Arguments& given);

}  // namespace wiregap
