#include "causes/steps.hpp"
#include "model/collectives.hpp"
#include "workload/collective/work.hpp"

namespace wiregap::causes {

double growth_of_busiest_link(const Plan& from, const Plan& to) {
    return busiest_rank(work_of(to).network) / std::max(busiest_rank(work_of(from).network), 1_B);
}

static Result check_hot_experts(const Record& record) {
    const auto best = best_of_each_phase(record.measurements);
    // A diagnosis has measured what the skew costs.
    if (best.empty() || diagnosed_plan(record) != nullptr || best[0]->plan.moe.value().skew == 0)
        return Unknown{};
    Plan even = best[0]->plan;
    even.moe.value().skew = 0;
    const double growth = growth_of_busiest_link(even, best[0]->plan);
    if (growth < threshold::large_loss) return Clear{};
    return note(fmt::format(
        "The busiest rank exchanges {:.3g} times the bytes that it would under even routing.", growth));
}

const Cause hot_experts{
    .id = "hot-experts",
    .layer = Layer::usage,
    .commonness = 46,
    .title = "Uneven routing makes one rank's link the limit of an exchange of tokens.",
    .signal =
        "The hot experts' rank gets far more bytes than under even routing, and diagnose moe finds the "
        "exchange slower for it.",
    .quiet =
        "In normal mode a token crosses once for each node, so on two nodes skew adds no bytes to any NIC.",
    .fix = "Put copies of the hot experts on several ranks, or spread them evenly over the ranks.",
    .check = check_hot_experts,
    .explain = [](const Change& change) -> std::optional<Step> {
        const Plan& below = change.below;
        if (change.what != RungKind::skew || !below.moe) return std::nullopt;
        const double growth = growth_of_busiest_link(change.above, below);
        if (growth < threshold::more_bytes) return std::nullopt;
        std::vector<std::uint64_t> bytes(below.ranks());
        for (const Transfer& transfer : work_of(below).network)
            bytes[below.moe->phase == Phase::dispatch ? transfer.edge.to : transfer.edge.from] +=
                transfer.bytes.count;
        const auto rank = static_cast<unsigned>(std::ranges::max_element(bytes) - bytes.begin());
        // Between nodes, the bytes end at all of a node's relays alike.
        const bool is_relayed = below.algorithm == Algorithm::two_level && !below.nodes.empty();
        return hot_experts.step(
            fmt::format("skew {:g}", below.moe->skew),
            fmt::format("{} has the hot experts, and {} {:.3g} times what even routing puts on the busiest",
                        is_relayed ? fmt::format("Node {}", below.nodes[rank]) : fmt::format("Rank {}", rank),
                        is_relayed ? "its links carry" : "its link carries", growth),
            "",
            is_relayed ? ranks_by_node(below.nodes, below.ranks())[below.nodes[rank]] : std::vector{rank});
    },
};

}  // namespace wiregap::causes
