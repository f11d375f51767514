#pragma once

// The lower part of every ladder, from the tuned workload down to the workload as the user runs it.

#include "plan/planner.hpp"

namespace wiregap {

// Gives a tuned request those of the user's choices that say what is to be done, and not how.
void take_meaning(Request& best, const Request& request, const Cluster& cluster, Bytes size);

// The tokens that put about so much on a rank's link under `best`, and no fewer than the request's.
unsigned large_batch(Request best, const Request& request, const Cluster& cluster, Bytes traffic);

// The last of the rungs is the plan of `best`. This adds one for each choice of the workload, or of its
// library, that makes a difference.
void add_choices(std::vector<Rung>& rungs, Request best, const Request& request, const Cluster& cluster,
                 Bytes size, const Tuning& tuning, std::vector<std::string>& notes);

}  // namespace wiregap
