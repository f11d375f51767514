#pragma once

#include "support/simulated_scan.hpp"

namespace wiregap {

// 1,024 hosts of 8 NICs: host 100 is slow, 200 is cut off and 300 dies; port 3203 sends 10% slow, 4005
// receives at half speed and 4806 is cut off.
inline void plant_in_a_large_cluster(SimulatedScan& job) {
    job.share = [](Edge pair, const PairSet& /*all*/) {
        double share = pair.from == 3203 ? 0.9 : pair.to == 4005 ? 0.5 : 1;
        for (const unsigned port : {pair.from, pair.to})
            share *= port / 8 == 200 || port == 4806 ? 0 : port / 8 == 100 ? 0.8 : 1;
        return share;
    };
    for (unsigned rank = 8 * 300; rank < 8 * 301; ++rank) job.deaths[rank] = Seconds{5};
}

}  // namespace wiregap
