#include "scan/schedule.hpp"

#include <algorithm>
#include <numeric>

#include "scan/ports.hpp"

namespace wiregap {
namespace {

constexpr std::size_t fewest_hosts_to_sample = 4;

unsigned rounds_among(std::size_t count) {
    return count < 2 ? 0 : static_cast<unsigned>(count - 1 + count % 2);
}

// The circle method of a round robin: in round r, a is paired with b where a + b is 2r, and r itself with the
// last, or rests. Rounds are taken in long strides, so that the first few already give each port near and far
// partners.
std::vector<Edge> round_robin(std::size_t count, unsigned index) {
    const unsigned rounds = rounds_among(count);
    auto stride = static_cast<unsigned>(rounds * 0.382) + 1;
    while (std::gcd(stride, rounds) != 1) ++stride;
    const auto round = static_cast<unsigned>(std::uint64_t{index} * stride % rounds);
    std::vector<Edge> pairs;
    if (count % 2 == 0) pairs.push_back({round, rounds});
    for (unsigned step = 1; 2 * step < rounds; ++step)
        pairs.push_back({(round + step) % rounds, (round + rounds - step) % rounds});
    return pairs;
}

}  // namespace

SurveySchedule::SurveySchedule(const Cluster& cluster, const Scan& scan)
    : scan_(scan),
      hosts_(cluster.hosts.size()),
      pairs_inside_host_(transport_of(cluster).is_rdma || !spans_hosts(cluster, scan)) {
    for (unsigned port = 0; port < scan.ports.size(); ++port) {
        const unsigned rank = scan.ports[port].rank;
        if (port == 0 || rank != scan.ports[port - 1].rank) {
            hosts_[cluster.ranks[rank].host].push_back(static_cast<unsigned>(ranks_.size()));
            ranks_.push_back({cluster.ranks[rank].host, {}});
        }
        ranks_.back().ports.push_back(port);
        sets_ = std::max(sets_, ranks_.back().ports.size());
    }
    std::erase_if(hosts_, [](const auto& ranks) { return ranks.empty(); });
}

unsigned SurveySchedule::rounds() const {
    return sampled_.empty() ? rounds_among(ranks_.size()) : static_cast<unsigned>(sampled_.size());
}

std::uint64_t SurveySchedule::pairs() const {
    std::uint64_t count = 0;
    for (auto a = ranks_.begin(); a != ranks_.end(); ++a)
        for (auto b = a + 1; b != ranks_.end(); ++b)
            count += has_link(*a, *b) ? std::max(a->ports.size(), b->ports.size()) : 0;
    return count;
}

void SurveySchedule::sample() {
    if (hosts_.size() < fewest_hosts_to_sample) return;
    const unsigned rounds = rounds_among(hosts_.size());
    const auto shifts =
        static_cast<unsigned>(std::ranges::max_element(hosts_, {}, &std::vector<unsigned>::size)->size());
    // Every fourth round crosses the rails.
    for (unsigned along = 0, across = 0; along + across < rounds * shifts;) {
        if (along < rounds && (along < 3 * (across + 1) || shifts == 1)) {
            sampled_.emplace_back(along++, 0);
        } else {
            sampled_.emplace_back(rounds - 1 - across / (shifts - 1), 1 + across % (shifts - 1));
            ++across;
        }
    }
}

std::vector<Edge> SurveySchedule::rank_pairs_of(unsigned round) const {
    if (sampled_.empty()) return round_robin(ranks_.size(), round);
    std::vector<Edge> pairs;
    const auto [index, shift] = sampled_.at(round);
    for (const Edge hosts : round_robin(hosts_.size(), index)) {
        const std::vector<unsigned>& a = hosts_[hosts.from];
        const std::vector<unsigned>& b = hosts_[hosts.to];
        const std::size_t most = std::max(a.size(), b.size());
        // A host that lacks a port leaves a gap, and the others keep their rails.
        const auto on_rail = [&](const std::vector<unsigned>& ranks, std::size_t place) {
            const auto& whole = a.size() == most ? a : b;
            if (ranks.size() == most) return ranks.begin() + static_cast<std::ptrdiff_t>(place);
            const auto rail_of = [&](unsigned rank) { return scan_.ports[ranks_[rank].ports[0]].rail; };
            return std::ranges::find(ranks, rail_of(whole[place]), rail_of);
        };
        for (std::size_t place = 0; place < most && shift < most; ++place)
            if (const auto from = on_rail(a, place), to = on_rail(b, (place + shift) % most);
                from != a.end() && to != b.end())
                pairs.push_back({*from, *to});
    }
    return pairs;
}

std::vector<PairSet> SurveySchedule::round(unsigned index) const {
    std::vector<PairSet> sets(sets_);
    for (const Edge pair : rank_pairs_of(index)) {
        const RankPorts& a = ranks_[pair.from];
        const RankPorts& b = ranks_[pair.to];
        if (!has_link(a, b)) continue;
        const bool a_leads = a.ports.size() >= b.ports.size();
        const std::vector<unsigned>& more = a_leads ? a.ports : b.ports;
        const std::vector<unsigned>& fewer = a_leads ? b.ports : a.ports;
        const auto rail_of = [&](unsigned port) { return scan_.ports[port].rail; };
        for (std::size_t set = 0; set < more.size(); ++set) {
            const auto same = std::ranges::find(fewer, rail_of(more[set]), rail_of);
            const unsigned other = same != fewer.end() ? *same : fewer[set % fewer.size()];
            // The lower port sends first, so that the cluster's halves load their uplinks one way at a time.
            sets[set].push_back({std::min(more[set], other), std::max(more[set], other)});
        }
    }
    return sets;
}

}  // namespace wiregap
