#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "job/coordinator.hpp"
#include "job/orders.hpp"
#include "model/record.hpp"

namespace wiregap {

using Orders = std::vector<std::pair<unsigned, Order>>;

// How rank 0 talks to a job that may lose ranks. Each order holds only what its own rank needs, so no other
// rank's memory grows with the job.
struct ScanRanks {
    unsigned world = 0;
    // At most one order for each rank, and the answers in that order. A lost rank's is an error.
    std::function<std::vector<Answer>(Orders)> ask;
    std::function<std::map<unsigned, std::string>()> losses;
    Now now = Clock::now;
};

// Fills in the record's cluster and its scan's ports. A rank or a port that cannot take part is noted, and
// stops nobody else.
void list_ports(const ScanRanks& job, const Request& request, Record& record);

}  // namespace wiregap
