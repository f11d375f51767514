#pragma once

#include "model/cluster.hpp"

namespace wiregap {

// By rank: `rails` ports, of which the first is its own device. The others are its node's fabric ports that
// are nearest to its GPU, and among equals the least used.
std::vector<std::vector<std::string>> default_rails(const Cluster& cluster, unsigned rails);

// Stripes each rank over `rails` ports. `named` has each rank's --device, of which it takes so many in a row.
void assign_rails(Cluster& cluster, const std::vector<std::vector<std::string>>& named, unsigned rails);

}  // namespace wiregap
