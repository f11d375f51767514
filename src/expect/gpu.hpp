#pragma once

#include "expect/path.hpp"

namespace wiregap {

std::optional<PcieLink> narrowest_of(const std::vector<PcieLink>& links);

// One direction of the NVLinks between two GPUs, if they have any.
std::optional<ByteRate> nvlink_rate(const Gpu& from, const Gpu& to);

// The least time that the links and memories of its GPUs, and its drives' links, need for one operation. Zero
// if none of them is known.
Seconds time_on_devices(const Cluster& cluster, const Plan& plan, const std::vector<Transfer>& traffic);

}  // namespace wiregap
