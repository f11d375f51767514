#pragma once

#include <memory>
#include <span>
#include <vector>

#include "model/plan.hpp"

namespace wiregap {

// A token's weights add up to 1 at most. In these steps, every sum of test tokens is exact in bf16.
constexpr unsigned weight_steps = 64;

struct Pick {
    std::uint16_t expert;
    std::uint16_t steps;

    float weight() const { return static_cast<float>(steps) / weight_steps; }
};

// One source's tokens on their way from one rank to the next, as dispatch sends them. Combine goes back.
struct Leg {
    unsigned source, from, to;
    bool is_relayed;  // it goes to another node, where `to` forwards it. Any other ends at its experts
    std::size_t rows;
};

// One row of a leg. In normal mode a token is sent once for all its experts there, with their total weight.
struct RoutedToken {
    unsigned token;
    float weight;
};

// The experts of every rank's tokens, and the legs that follow.
class Routes {
public:
    // By rank, then by token. Experts lie on the ranks in order.
    Routes(const Plan& plan, std::vector<Pick> picks);

    std::span<const Pick> picks(unsigned rank, unsigned token) const {
        return std::span(picks_).subspan((std::size_t{rank} * moe_.tokens + token) * moe_.topk, moe_.topk);
    }
    // Those that end at the rank's experts come first, by source. Empty legs are listed too.
    std::vector<Leg> arriving(unsigned rank) const;
    std::vector<Leg> leaving(unsigned rank) const;
    std::vector<RoutedToken> tokens_on(const Leg& leg) const;

    bool relays() const { return by_node_.size() > 1; }
    // DeepEP's counts, on the mean rank: a token once for each node, its own included, or each time it
    // arrives.
    double rdma_count() const;
    double nvl_count() const;

private:
    unsigned ranks() const { return static_cast<unsigned>(nodes_.size()); }
    unsigned rank_of(Pick pick) const { return pick.expert / (moe_.experts / ranks()); }
    // The rank of that node with the source's local index.
    unsigned relay(unsigned source, unsigned node) const {
        return relays() ? by_node_[node][local_[source]] : source;
    }
    Leg to_experts(unsigned source, unsigned rank) const;
    Leg to_relay(unsigned source, unsigned node) const;

    Moe moe_;
    std::vector<Pick> picks_;
    std::vector<unsigned> nodes_, local_;  // by rank. Without relays, all are on node 0
    std::vector<std::vector<unsigned>> by_node_;
    std::vector<std::uint32_t> to_ranks_, to_nodes_;  // rows, by source and then by target
};

// Drawn from the plan's seed.
std::shared_ptr<const Routes> routes_of(const Plan& plan);

}  // namespace wiregap
