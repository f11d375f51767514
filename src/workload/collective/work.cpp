#include "workload/collective/work.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "workload/collective/schedule.hpp"
#include "workload/moe/layout.hpp"

namespace wiregap {

bool has_known_work(const Plan& plan) {
    // Libraries deal with the ranks beyond a power of two in ways of their own.
    const bool own_way = plan.algorithm == Algorithm::halving_doubling && !std::has_single_bit(plan.ranks());
    return plan.algorithm != Algorithm::automatic && !(plan.library && own_way);
}

static Work count_work(const Plan& plan) {
    if (plan.moe) return work_of_moe(plan);
    // No schedule of ours says anything of the ways that such a library takes.
    if (library_of(plan.library).chooses_its_path) return {.staged = std::vector<Bytes>(plan.ranks())};
    Plan known = plan;
    if (!has_known_work(plan)) known.algorithm = best_algorithm(plan);
    Work work{.staged = std::vector<Bytes>(plan.ranks())};
    for (unsigned rank = 0; is_collective(plan.workload) && rank < plan.ranks(); ++rank) {
        const Schedule schedule = schedule_of(known, rank, Waits::left_out);
        std::map<unsigned, std::pair<Transfer, Bytes>> by_peer;
        for (const Send& send : schedule.sends) {
            if (send.is_token && plan.workload != Workload::barrier) continue;
            auto& [transfer, staged] = by_peer[send.peer];
            transfer = {{rank, send.peer},
                        transfer.bytes + Bytes{send.size},
                        std::max(transfer.message, {send.size})};
            if (!send.landing || transport_of(plan).shares_memory || plan.shares_node(transfer.edge))
                staged = std::max(staged, {send.size});
        }
        for (const auto& [peer, sent] : by_peer) {
            (plan.shares_node(sent.first.edge) ? work.memory : work.network).push_back(sent.first);
            work.staged[peer] = work.staged[peer] + sent.second;
        }
        Bytes summed;
        for (const Receive& receive : schedule.receives) summed.count += receive.addend ? receive.size : 0;
        work.summed = std::max(work.summed, summed);
    }
    return work;
}

// Counting writes every rank's schedule, and several steps in a row ask about the same plan.
Work work_of(const Plan& plan) {
    thread_local std::optional<std::pair<Plan, Work>> last;
    if (!last || last->first != plan) last.emplace(plan, count_work(plan));
    return last->second;
}

Bytes busiest_rank(const std::vector<Transfer>& traffic) {
    std::map<unsigned, std::uint64_t> sent, received;
    std::uint64_t most = 0;
    for (const auto& [edge, bytes, message, rail] : traffic)
        most = std::max({most, sent[edge.from] += bytes.count, received[edge.to] += bytes.count});
    return {most};
}

}  // namespace wiregap
