#pragma once

#include "model/plan.hpp"
#include "sim/graph.hpp"

namespace wiregap::sim {

// A plan, and the job's ranks that its own stand for.
struct Run {
    Plan plan;
    std::vector<unsigned> ranks;

    // What one operation comes to.
    struct Pace {
        double seconds = 0;
        double sent = 0;    // bytes, through the rank's port
        double paused = 0;  // the share of the time
    };
    std::vector<Pace> paces{};  // by the plan's rank
    std::string log{};          // that NCCL has printed and nobody has read
};

// The node, the GPU and the NIC of a plan's rank.
End end_of(const World& world, const Run& run, unsigned plan_rank, unsigned rail = 0);

// Of wiregap's own traffic. Streams share their links with those of the other runs.
void pace_native(const World& world, Graph& graph, std::span<Run> runs);

void pace_nccl(const World& world, Graph& graph, Run& run);

}  // namespace wiregap::sim
