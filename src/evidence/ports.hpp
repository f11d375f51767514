#pragma once

#include <string>
#include <vector>

#include "expect/path.hpp"

namespace wiregap {

// The most edges that use one port in one direction, and that port.
std::optional<PortLoad> most_shared_port(const Cluster& cluster, const std::vector<std::string>& devices,
                                         const std::vector<Edge>& edges);

// Between the GPUs of two ranks.
Distance distance_between(const Cluster& cluster, Edge edge);

// The ports that are down beside a GPU which has no other, and those GPUs.
std::pair<std::vector<PortRef>, std::vector<std::string>> ports_down_beside_gpus(const Host& host);

// By their model or their link layer.
bool are_unlike(PortRef a, PortRef b);

// In words, where the plan's ports differ in link layer or rate, or its nodes in the ports that they use.
std::optional<std::string> unlike_ports(const Cluster& cluster, const Plan& plan);
std::optional<std::string> uneven_nodes(const Cluster& cluster, const std::vector<std::string>& devices);

// An idle port that is like the shared one and was plainly meant to be used, but runs slower.
std::optional<PortRef> degraded_port(const Cluster& cluster, const std::vector<std::string>& devices,
                                     const PortLoad& shared);

// The ranks' own devices, unless edges share a port while others of its kind are less used. Then ranks move.
std::vector<std::string> spread_over_idle_ports(const Cluster& cluster, const std::vector<Edge>& edges);
std::string spread_remedy(const std::vector<std::string>& devices);

std::vector<unsigned> ranks_on(const PortLoad& port, const Cluster& cluster,
                               const std::vector<std::string>& devices);

}  // namespace wiregap
