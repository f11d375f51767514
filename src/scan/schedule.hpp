#pragma once

#include <cstdint>
#include <vector>

#include "model/record.hpp"

namespace wiregap {

// Pairs of ports that run at the same time. No rank is in two.
using PairSet = std::vector<Edge>;

// Which ports are tested together in a survey. Ranks pair off, and each pair tests its ports one at a time.
class SurveySchedule {
public:
    SurveySchedule(const Cluster& cluster, const Scan& scan);

    // The rounds that it takes to test every pair once.
    unsigned rounds() const;
    std::uint64_t pairs() const;
    std::size_t sets() const { return sets_; }
    // If time will run out, hosts pair off instead, and mostly along their rails, as jobs use them.
    void sample();
    std::vector<PairSet> round(unsigned index) const;

private:
    struct RankPorts {
        unsigned host;
        std::vector<unsigned> ports;
    };

    std::vector<Edge> rank_pairs_of(unsigned round) const;
    bool has_link(const RankPorts& a, const RankPorts& b) const {
        return a.host != b.host || pairs_inside_host_;
    }

    const Scan& scan_;
    std::vector<RankPorts> ranks_;
    std::vector<std::vector<unsigned>> hosts_;  // the indices of their ranks
    std::size_t sets_ = 1;
    bool pairs_inside_host_;
    std::vector<std::pair<unsigned, unsigned>> sampled_;  // a round of the hosts, and the shift between rails
};

}  // namespace wiregap
