#pragma once

#include "job/orders.hpp"

namespace wiregap {

// A repeat's times, from what each rank answered to the order to run.
Repeat combine_times(const Plan& plan, const Cluster& cluster, const std::vector<Answer>& answers);

}  // namespace wiregap
