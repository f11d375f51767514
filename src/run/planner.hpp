#pragma once

#include <string>
#include <vector>

#include "model/record.hpp"

namespace wiregap {

// What a pilot has learnt of the path. The defaults suit a fast link over a short distance.
struct Tuning {
    Bytes in_flight = 64_MiB;  // the most that is worth queueing
    Bytes pipe{};              // the rate times the round trip: the least that keeps the link busy
};

// Throws a UsageError if the request has an option that means nothing for its workload, ranks or transport.
void check_request(const Request& request, unsigned ranks);

// The request's choices, tuned values for the rest, and all within the devices' limits. Where a choice had to
// give way, `notes` says so.
Plan plan_for(const Request& request, const Cluster& cluster, const std::vector<std::string>& devices,
              Bytes size, const Tuning& tuning = {}, std::vector<std::string>* notes = nullptr);

// The edges that the request's traffic takes.
std::vector<Edge> edges_of(const Request& request, unsigned ranks);

// Throws a UsageError if a machine has too little memory for the plan.
void check_memory(const Plan& plan, const Cluster& cluster);

}  // namespace wiregap
