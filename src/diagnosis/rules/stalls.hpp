#pragma once

// What the stalls of a run come to. The rule, the ladder and a scan use the same words.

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

// Each has the factor, the ranks and the words. Its tally must not be empty, unless a link went down.
Step path_stalls_step(const Cluster& cluster, const RunStalls& stalls);
Step host_stalls_step(const Cluster& cluster, const StallTally& stalls);

// "mlx5_0 on gpu7 lost its link 3 times"
std::string describe(const Cluster& cluster, const LinkDowns& port);
// "rank 3 (gpu7)"
std::string describe_rank(const Cluster& cluster, unsigned rank);

inline constexpr const char* idle_cores_remedy =
    "Run it again on idle cores. Look for other busy processes, a container's CPU limit, and a hypervisor's "
    "steal time.";

}  // namespace wiregap
