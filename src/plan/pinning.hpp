#pragma once

#include "model/cluster.hpp"
#include "model/plan.hpp"

namespace wiregap {

// The CPUs for each rank: those of its own that are nearest to its NIC, if they are enough for all the
// threads that would go there. Else all of its own.
std::vector<std::string> cpus_for(const Plan& plan, const Cluster& cluster);

// Ranks that a launcher has bound far from their default NICs swap them with others of their node.
void swap_for_nearer_nics(Cluster& cluster);

// The ranks whose CPUs have more busy threads than cores.
std::vector<unsigned> crowded_ranks(const Plan& plan, const Cluster& cluster);

// How the CPUs that a launcher bound the ranks to are worse than those that the job may have.
struct Binding {
    std::string fault;
    std::vector<unsigned> ranks;
};
std::optional<Binding> poor_binding(const Plan& plan, const Cluster& cluster);

}  // namespace wiregap
