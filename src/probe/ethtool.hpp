#pragma once

#include <string_view>

#include "model/measurement.hpp"

namespace wiregap {

// The pauses and link errors among what `ethtool -S` prints. RoCE has them nowhere in sysfs. Empty if the
// interface or its driver has none.
Counters ethernet_counters(const std::string& interface);

// Adds one of the driver's counters under wiregap's name for it, if it is one of those.
void add_ethernet_counter(Counters& counters, std::string_view name, std::uint64_t value);

}  // namespace wiregap
