#pragma once

#include "expect/machine.hpp"
#include "experiment/series.hpp"

namespace wiregap {

// The diagnosis of a collective on NCCL: each node, pairs of nodes, all of them, the rails, and other
// settings.
void diagnose_nccl(const Request& request, Runner& runner, Record& record, const Observer& observer);

// All rails at once, and then as much of the slowest as it takes to place its loss.
void test_rails(const Request& request, const Machine& machine, Series& series, Experiments& experiments);

}  // namespace wiregap
