#pragma once

#include "scan/schedule.hpp"
#include "scan/sides.hpp"

namespace wiregap {

// What a scan's failures come to. Its pointers are into the scan.
struct Reach {
    struct Failures {
        const PairTest* last = nullptr;
        unsigned count = 0;
    };

    std::vector<bool> gone;  // by port: its rank was lost
    std::vector<Failures>
        cut_off;  // by side, where it reaches none of the working ports that it has since met
    bool rails_apart = false;
    std::vector<Failures> blocked{};  // directions of pairs whose ports are not cut off
    std::vector<Failures> flaky{};    // and of those that worked later
    PairSet to_try{};

    bool works(Side side) const { return !gone[side.port] && cut_off[side.number()].count == 0; }
    bool is_out(unsigned port) const { return !works({port, true}) && !works({port, false}); }
};

Reach reach_of(const Cluster& cluster, const Scan& scan);

}  // namespace wiregap
