#pragma once

#include "cli/output.hpp"
#include "cli/parser/joining.hpp"
#include "scan/ranks.hpp"

namespace wiregap {

// Rank 0's work once all ranks have arrived: it places them, measures, and fills the record.
void coordinate(const Job& job, const Ask& ask, const Now& now, Record& record, Output& output);
void coordinate_scan(const Request& request, const ScanRanks& job, Record& record, Output& output);

}  // namespace wiregap
