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

// What a host's fabric lacks, in words: ports that are down beside a GPU which has no other, or that work on
// a like host of the job and are down or missing here.
std::optional<std::string> dead_ports(const Cluster& cluster, const Host& host);

// The job's ports that run slower than another of the same model which the job uses.
struct SlowPort {
    const Host* host;
    PortRef port;
    BitRate usual;
};
std::vector<SlowPort> slow_ports(const Cluster& cluster);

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

// The rank's own port. Under NCCL, where each GPU has several, those that are near its GPU too.
std::vector<PortRef> ports_beside(const Cluster& cluster, unsigned rank);

}  // namespace wiregap
