#pragma once

#include "job/runner.hpp"
#include "scan/tester.hpp"

namespace wiregap {

// Surveys the pairs of the record's ports, as many as the budget allows, and measures suspects again. The
// record is whole after each round.
void run_scan(PairTester& tester, Seconds budget, Record& record, const Observer& observer = {});

}  // namespace wiregap
