#include "run/pinning.hpp"

#include <map>

#include "probe/cpus.hpp"
#include "workload/session.hpp"

namespace wiregap {

std::vector<std::string> cpus_for(const Plan& plan, const Cluster& cluster) {
    std::vector<std::string> lists;
    std::map<std::pair<std::string, std::string>, unsigned> threads;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        lists.push_back(
            cpus::in_both(cluster.ranks[rank].cpus, cluster.port(rank, plan.devices[rank]).nic->cpus));
        if (takes_part(plan, rank))
            threads[{cluster.host_of(rank).machine, lists[rank]}] += plan.settings.threads;
    }
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        const unsigned wanted = std::max(threads[{cluster.host_of(rank).machine, lists[rank]}], 1U);
        if (plan.settings.pin == Pin::none || cpus::count(lists[rank]) < wanted)
            lists[rank] = cluster.ranks[rank].cpus;
    }
    return lists;
}

std::vector<unsigned> crowded_ranks(const Plan& plan, const Cluster& cluster) {
    std::map<std::string, unsigned> threads;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (takes_part(plan, rank)) threads[cluster.host_of(rank).machine] += plan.settings.threads;
    std::vector<unsigned> crowded;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (const Host& host = cluster.host_of(rank); threads[host.machine] > host.cores)
            crowded.push_back(rank);
    return crowded;
}

}  // namespace wiregap
