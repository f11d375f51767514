#include "plan/pinning.hpp"

#include <fmt/format.h>

#include <map>

#include "probe/cpus.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

// For each rank, the busy threads of the ranks on its machine that have the same list of CPUs.
std::vector<unsigned> threads_on(const std::vector<std::string>& lists, const Plan& plan,
                                 const Cluster& cluster) {
    const bool has_helper =
        library_of(plan.library).has_progress_thread && plan.settings.completion == Completion::event;
    std::map<std::pair<std::string, std::string>, unsigned> sums;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (takes_part(plan, rank))
            sums[{cluster.host_of(rank).machine, lists[rank]}] +=
                plan.settings.threads + (has_helper ? 1 : 0);
    std::vector<unsigned> threads;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        threads.push_back(sums[{cluster.host_of(rank).machine, lists[rank]}]);
    return threads;
}

// For each rank, the threads that a core of its list has to carry.
std::vector<double> threads_a_core(const Plan& plan, const Cluster& cluster) {
    const std::vector<std::string> lists = cpus_for(plan, cluster);
    const std::vector<unsigned> threads = threads_on(lists, plan, cluster);
    std::vector<double> loads;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        loads.push_back(real(threads[rank]) / cpus::count(lists[rank]));
    return loads;
}

}  // namespace

std::vector<std::string> cpus_for(const Plan& plan, const Cluster& cluster) {
    const auto own = [&](unsigned rank) {
        return plan.settings.pin == Pin::all ? cluster.ranks[rank].permitted_cpus : cluster.ranks[rank].cpus;
    };
    std::vector<std::string> lists;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        const std::string& near = cluster.port(rank, plan.devices[rank]).nic->cpus;
        const auto number = plan.gpu_of(rank);
        lists.push_back(
            cpus::in_both(own(rank), near.empty() && number ? cluster.gpu(rank, *number).cpus : near));
    }
    const std::vector<unsigned> threads = threads_on(lists, plan, cluster);
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (plan.settings.pin == Pin::none || cpus::count(lists[rank]) < std::max(threads[rank], 1U))
            lists[rank] = own(rank);
    return lists;
}

void swap_for_nearer_nics(Cluster& cluster) {
    const auto is_far = [&](unsigned rank, const Rank& owner) {
        const std::string& near = cluster.port(rank, owner.device).nic->cpus;
        return !near.empty() && cpus::in_both(near, cluster.ranks[rank].cpus).empty();
    };
    for (const auto& node : ranks_by_node(cluster.nodes(), static_cast<unsigned>(cluster.ranks.size()))) {
        for (const unsigned rank : node) {
            for (const unsigned other : node) {
                Rank& a = cluster.ranks[rank];
                Rank& b = cluster.ranks[other];
                if (is_far(rank, a) && !is_far(rank, b) && (is_far(other, b) || !is_far(other, a)))
                    std::swap(a.device, b.device);
            }
        }
    }
}

std::vector<unsigned> crowded_ranks(const Plan& plan, const Cluster& cluster) {
    std::map<std::string, unsigned> threads;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (takes_part(plan, rank)) threads[cluster.host_of(rank).machine] += plan.settings.threads;
    const std::vector<double> loads = threads_a_core(plan, cluster);
    std::vector<unsigned> crowded;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (const Host& host = cluster.host_of(rank);
            loads[rank] > 1 || (plan.settings.pin != Pin::all && threads[host.machine] > host.cores))
            crowded.push_back(rank);
    return crowded;
}

std::optional<Binding> poor_binding(const Plan& plan, const Cluster& cluster) {
    Plan freed = plan;
    freed.settings.pin = Pin::all;
    const std::vector<std::string> lists = cpus_for(plan, cluster);
    const std::vector<double> loads = threads_a_core(plan, cluster);
    const std::vector<double> free_loads = threads_a_core(freed, cluster);
    std::vector<bool> uses_nic(plan.ranks(),
                               library_of(plan.library).chooses_its_path && !plan.nodes.empty());
    for (const Transfer& transfer : traffic_of(plan))
        uses_nic[transfer.edge.from] = uses_nic[transfer.edge.to] = true;
    std::optional<Binding> binding;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        const std::string& permitted = cluster.ranks[rank].permitted_cpus;
        const std::string near = cpus::in_both(cluster.port(rank, plan.devices[rank]).nic->cpus, permitted);
        const bool is_far = uses_nic[rank] && !near.empty() && cpus::in_both(near, lists[rank]).empty();
        const bool is_packed = loads[rank] > std::max(free_loads[rank], 1.0);
        if (!takes_part(plan, rank) || (!is_far && !is_packed)) continue;
        if (!binding)
            binding = Binding{
                fmt::format("Rank {} is bound to CPU {}, {}", rank, lists[rank],
                            is_far ? fmt::format("and its NIC is near {}", near)
                                   : fmt::format("with {:.3g} busy threads a core, though the job may use {}",
                                                 loads[rank], permitted)),
                {}};
        binding->ranks.push_back(rank);
    }
    return binding;
}

}  // namespace wiregap
