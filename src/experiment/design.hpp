#pragma once

#include "experiment/pilot.hpp"

namespace wiregap {

// What a diagnosis is to measure, and what the pilot found out for it.
struct Design {
    Experiments experiments;
    Pilot pilot;
};

// Refuses what cannot be planned before any time is spent. A path with NICs then gets a pilot.
Design design_experiments(const Request& request, Runner& runner, const Observer& observer);

// For a disk, a copy, or the GPUs of one node. Empty if the request's path is a network.
std::vector<Rung> rungs_without_a_nic(const Request& request, const Cluster& cluster,
                                      std::vector<std::string>& notes);

}  // namespace wiregap
