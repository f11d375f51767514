#pragma once

#include "job/orders.hpp"

namespace wiregap {

// Adds what the ranks' logs have said since the last repeat, and gives the repeat its route and its paths.
void follow_nccl(const std::vector<Answer>& checked, const Plan& plan, const Cluster& cluster, Log& log,
                 Repeat& repeat);

}  // namespace wiregap
