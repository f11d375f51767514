#pragma once

#include "job/coordinator.hpp"

namespace wiregap {

// Adds the GPUs that the ranks see to their hosts, and gives each rank the one that its --memory names.
void assign_gpus(Cluster& cluster, const std::vector<Answer>& surveys);

// Reads their links under load, and tries the direct ways to them. Where one fails, the cluster says why.
void try_gpus(const Ask& ask, const Request& request, Cluster& cluster, std::vector<std::string>& notes);

}  // namespace wiregap
