#pragma once

#include "plan/planner.hpp"

namespace wiregap {

// Gives a collective's plan its data, algorithm, chunk and depth.
void shape_collective(Plan& plan, const Request& request, const Cluster& cluster, const Tuning& tuning);

// Gives it its shape, size, chunk and depth.
void shape_moe(Plan& plan, const Request& request, const Cluster& cluster, const Tuning& tuning);

// Edges that cross the network where the collective's best algorithm does, at most one out of each rank and
// one into it.
std::vector<Edge> edges_under(Workload workload, const Cluster& cluster);

}  // namespace wiregap
