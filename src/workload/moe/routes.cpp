#include "workload/moe/routes.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "model/collectives.hpp"

namespace wiregap {
namespace {

// DeepEP scores the experts at random, keeps the nodes with the best scores, and takes the top of those. That
// is the same as drawing experts one by one, and skipping any that would add one node too many.
class Router {
public:
    explicit Router(const Plan& plan) : plan_(plan), moe_(plan.moe.value()) {
        for (unsigned expert = 0; expert < moe_.experts; ++expert)
            odds_.push_back(std::pow(expert + 1, -moe_.skew));
        std::partial_sum(odds_.begin(), odds_.end(), std::back_inserter(sums_));
    }

    std::vector<Pick> all_picks() {
        std::vector<Pick> picks;
        picks.reserve(std::size_t{plan_.ranks()} * moe_.tokens * moe_.topk);
        for (std::size_t token = 0; token < std::size_t{plan_.ranks()} * moe_.tokens; ++token) {
            experts_.clear();
            nodes_.clear();
            while (experts_.size() < moe_.topk) {
                const unsigned expert = experts_.emplace_back(next_expert());
                if (!has(nodes_, node_of(expert))) nodes_.push_back(node_of(expert));
                picks.push_back({static_cast<std::uint16_t>(expert),
                                 static_cast<std::uint16_t>(1 + bits() % (weight_steps / moe_.topk))});
            }
        }
        return picks;
    }

private:
    static bool has(const std::vector<unsigned>& list, unsigned value) {
        return std::ranges::find(list, value) != list.end();
    }
    std::uint64_t bits() { return draw(plan_.seed, drawn_++); }
    double share() { return real(bits() >> 11U) * 0x1p-53; }
    unsigned node_of(unsigned expert) const {
        return plan_.nodes.empty() ? 0 : plan_.nodes[expert / (moe_.experts / plan_.ranks())];
    }
    bool is_open(unsigned expert) const {
        return !has(experts_, expert) && (nodes_.size() < moe_.groups || has(nodes_, node_of(expert)));
    }

    unsigned next_expert() {
        for (int tries = 0; tries < 16; ++tries) {
            const auto found = std::upper_bound(sums_.begin(), sums_.end() - 1, share() * sums_.back());
            if (const auto expert = static_cast<unsigned>(found - sums_.begin()); is_open(expert))
                return expert;
        }
        // Under strong skew the experts that are left have almost no odds.
        unsigned chosen = 0;
        double seen = 0;
        for (unsigned expert = 0; expert < moe_.experts; ++expert)
            if (is_open(expert) && share() * (seen += odds_[expert]) < odds_[expert]) chosen = expert;
        return chosen;
    }

    const Plan& plan_;
    Moe moe_;
    std::vector<double> odds_, sums_;
    std::vector<unsigned> experts_, nodes_;  // of the token under way
    std::uint64_t drawn_ = 0;
};

}  // namespace

Routes::Routes(const Plan& plan, std::vector<Pick> picks)
    : moe_(plan.moe.value()),
      picks_(std::move(picks)),
      nodes_(moe_.is_normal() && !plan.nodes.empty() ? plan.nodes : std::vector<unsigned>(plan.ranks())),
      local_(ranks()),
      by_node_(ranks_by_node(nodes_, ranks())),
      to_ranks_(std::size_t{ranks()} * ranks()),
      to_nodes_(ranks() * by_node_.size()) {
    for (const std::vector<unsigned>& node : by_node_)
        for (unsigned index = 0; index < node.size(); ++index) local_[node[index]] = index;
    for (std::size_t source = 0; source < ranks(); ++source) {
        std::vector<unsigned> last_to_rank(ranks(), ~0U);
        std::vector<unsigned> last_to_node(by_node_.size(), ~0U);
        for (unsigned token = 0; token < moe_.tokens; ++token) {
            for (const Pick pick : this->picks(static_cast<unsigned>(source), token)) {
                const unsigned rank = rank_of(pick);
                if (std::exchange(last_to_rank[rank], token) != token || !moe_.is_normal())
                    ++to_ranks_[source * ranks() + rank];
                if (std::exchange(last_to_node[nodes_[rank]], token) != token)
                    ++to_nodes_[source * by_node_.size() + nodes_[rank]];
            }
        }
    }
}

Leg Routes::to_experts(unsigned source, unsigned rank) const {
    return {source, relay(source, nodes_[rank]), rank, false,
            to_ranks_[std::size_t{source} * ranks() + rank]};
}

Leg Routes::to_relay(unsigned source, unsigned node) const {
    return {source, source, relay(source, node), true, to_nodes_[source * by_node_.size() + node]};
}

std::vector<Leg> Routes::arriving(unsigned rank) const {
    std::vector<Leg> legs;
    for (unsigned source = 0; source < ranks(); ++source) legs.push_back(to_experts(source, rank));
    for (unsigned node = 0; node < by_node_.size(); ++node)
        if (node != nodes_[rank]) legs.push_back(to_relay(relay(rank, node), nodes_[rank]));
    return legs;
}

std::vector<Leg> Routes::leaving(unsigned rank) const {
    std::vector<Leg> legs;
    for (unsigned node = 0; node < by_node_.size(); ++node) {
        for (const unsigned neighbour : by_node_[nodes_[rank]])
            legs.push_back(to_experts(relay(rank, node), neighbour));
        if (node != nodes_[rank]) legs.push_back(to_relay(rank, node));
    }
    return legs;
}

std::vector<RoutedToken> Routes::tokens_on(const Leg& leg) const {
    std::vector<RoutedToken> list;
    list.reserve(leg.rows);
    for (unsigned token = 0; token < moe_.tokens; ++token) {
        for (const Pick pick : picks(leg.source, token)) {
            if (leg.is_relayed ? nodes_[rank_of(pick)] != nodes_[leg.to] : rank_of(pick) != leg.to) continue;
            if (!moe_.is_normal() || list.empty() || list.back().token != token) list.push_back({token, 0});
            list.back().weight += pick.weight();
        }
    }
    return list;
}

double Routes::rdma_count() const {
    return std::accumulate(to_nodes_.begin(), to_nodes_.end(), 0.0) / ranks();
}
double Routes::nvl_count() const {
    return std::accumulate(to_ranks_.begin(), to_ranks_.end(), 0.0) / ranks();
}

// Every ceiling and rule asks for the traffic again, and drawing it takes far longer than they do.
std::shared_ptr<const Routes> routes_of(const Plan& plan) {
    const Moe& moe = plan.moe.value();
    const auto key = std::tuple(moe.mode, moe.tokens, moe.experts, moe.topk, moe.groups, moe.skew, plan.seed,
                                plan.nodes, plan.ranks());
    thread_local std::deque<std::pair<decltype(key), std::shared_ptr<const Routes>>> latest;
    for (const auto& [known, routes] : latest)
        if (known == key) return routes;
    if (latest.size() == 4) latest.pop_front();
    return latest.emplace_back(key, std::make_shared<Routes>(plan, Router(plan).all_picks())).second;
}

}  // namespace wiregap
