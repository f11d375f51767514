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

// Gives orders to these ranks as if they were the whole job.
Ask among(const ScanRanks& job, std::vector<unsigned> ranks);
// The job that has one rank on each of these ports.
Cluster cluster_of_ports(const Cluster& whole, const Scan& scan, const std::vector<unsigned>& ports);

// Fills in the record's cluster and its scan's ports. A rank or a port that cannot take part is noted, and
// stops nobody else.
void list_ports(const ScanRanks& job, const Request& request, Record& record);

// After the pairs have been measured, lets several ports write to each in turn, until the budget ends.
void run_incasts(const ScanRanks& job, const Request& request, Record& record, Clock::time_point began,
                 const Observer& observer);

}  // namespace wiregap
