#pragma once

#include "model/cluster.hpp"
#include "sim/world.hpp"

namespace wiregap::sim {

// What the product's own probe makes of a node's /sys and /proc.
struct Probed {
    Host on_rdma, on_tcp, on_memory;
    std::vector<Gpu> gpus;  // as the driver tells them
};
Probed probe(const Design& design, const Node& node);

// The kernel numbers the cards that are there.
std::string name_of_nic(const Design& design, const Node& node, std::size_t nic);

}  // namespace wiregap::sim
