#pragma once

#include "model/cluster.hpp"
#include "model/plan.hpp"

namespace wiregap {

// The CPUs for each rank: those of its own that are nearest to its NIC, if they are enough for all the
// threads that would go there. Else all of its own.
std::vector<std::string> cpus_for(const Plan& plan, const Cluster& cluster);

// The ranks on machines with more busy threads than cores.
std::vector<unsigned> crowded_ranks(const Plan& plan, const Cluster& cluster);

}  // namespace wiregap
