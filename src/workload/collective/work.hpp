#pragma once

#include <vector>

#include "expect/path.hpp"

namespace wiregap {

// What one iteration of a collective takes, counted from the schedules that run.
struct Work {
    std::vector<Transfer> network{},
        memory{};                 // between nodes and inside them; a single node has only the first
    Bytes summed{};               // by the rank that sums most
    std::vector<Bytes> staged{};  // by rank: one message for each peer that sends it any to stage
};

// Where a library's algorithm is unknown, this is the work of the best native one.
Work work_of(const Plan& plan);
bool has_known_work(const Plan& plan);

// The most that one rank sends, or receives.
Bytes busiest_rank(const std::vector<Transfer>& traffic);

}  // namespace wiregap
