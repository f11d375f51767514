#pragma once

#include "model/record.hpp"
#include "scan/ranks.hpp"

namespace wiregap {

// Fills in the record's cluster and its scan's ports. A rank or a port that cannot take part is noted, and
// stops nobody else.
void list_ports(const ScanRanks& job, const Request& request, Record& record);

}  // namespace wiregap
