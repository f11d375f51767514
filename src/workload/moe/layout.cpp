#include "workload/moe/layout.hpp"

#include <algorithm>
#include <map>

namespace wiregap {

MoeLayout::MoeLayout(const Plan& plan, const Routes& routes, unsigned rank)
    : dispatches(plan.moe.value().phase == Phase::dispatch),
      row_bytes(plan.moe->row_bytes()),
      chunk_rows(plan.chunk.count / row_bytes),
      rows(plan.moe->tokens),
      slots_a_peer(std::size_t{plan.settings.depth} * plan.settings.qps + 1) {
    const auto place = [&](const Leg& leg, bool has_room) {
        return Place{leg, std::exchange(rows, rows + (has_room ? leg.rows : 0))};
    };
    for (const Leg& leg : routes.arriving(rank))
        arriving.push_back(place(leg, dispatches || !leg.is_relayed));
    for (const Leg& leg : routes.leaving(rank))
        leaving.push_back(leg.to == rank ? arriving[leg.source] : place(leg, !dispatches));

    std::map<unsigned, std::size_t> packed;
    for (const Place& leg : sent())
        if (leg.from != leg.to && is_packed(leg))
            packed[leg.peer_of(rank)] += divide_up(leg.rows, chunk_rows);
    for (const auto& [peer, messages] : packed) slots += std::min(messages, slots_a_peer);
    counts_out = offset_of(rows + slots * chunk_rows);
    counts_in = counts_out + plan.ranks() * sizeof(Count);
    total = counts_in + plan.ranks() * sizeof(Count);
}

Work work_of_moe(const Plan& plan) {
    const auto routes = routes_of(plan);
    const Moe& moe = plan.moe.value();
    Work work{.staged = std::vector<Bytes>(plan.ranks())};
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        std::map<unsigned, Bytes> by_peer;
        for (const Leg& leg : moe.phase == Phase::dispatch ? routes->leaving(rank) : routes->arriving(rank))
            if (leg.from != leg.to && leg.rows != 0)
                by_peer[leg.from + leg.to - rank].count += leg.rows * moe.row_bytes();
        for (const auto& [peer, bytes] : by_peer) {
            const Transfer transfer{{rank, peer}, bytes, std::min(bytes, plan.chunk)};
            const bool is_near = plan.shares_node(transfer.edge);
            (is_near ? work.memory : work.network).push_back(transfer);
            if (is_near || transport_of(plan).shares_memory || plan.gpu)
                work.staged[peer] = work.staged[peer] + transfer.message;
        }
    }
    return work;
}

}  // namespace wiregap
