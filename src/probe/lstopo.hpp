#pragma once

#include <string>

#include "model/cluster.hpp"

namespace wiregap {

// From hwloc's XML, which has no port rates, MTUs or ACS. Throws a UsageError if hwloc cannot read it.
Host host_from_hwloc(const std::string& xml);

}  // namespace wiregap
