#pragma once

// What the stalls in a record's measurements come to.

#include "model/record.hpp"

namespace wiregap {

struct RunStalls {
    StallTally of_path{};  // every rank was running
    StallTally of_host{};  // a rank was not
    std::vector<LinkDowns> link_downs{};
    std::string command{};  // that measures a plan which stalled, for long enough to meet them again
    bool crosses_a_link = false;

    bool accuses_path() const { return (crosses_a_link && of_path.is_proven()) || !link_downs.empty(); }
};
RunStalls stalls_of(const Record& record);

// The measurement as it would be without its stalls.
Measurement without_stalls(const Measurement& measurement);

// Whether it also loses packets between its long stalls. Its stalls are then the retry timeouts of that loss.
bool loses_steadily(const Measurement& measurement, const Cluster& cluster);

// "mlx5_0 on gpu7 lost its link 3 times"
std::string describe(const Cluster& cluster, const LinkDowns& port);
// "rank 3 (gpu7)"
std::string describe_rank(const Cluster& cluster, unsigned rank);

}  // namespace wiregap
