#pragma once

// Times at which traffic stopped. A median hides them, and a job feels them.

#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace wiregap {

// Shorter waits are not logged. This is several time slices of Linux's scheduler.
constexpr Seconds shortest_pause{0.025};

// A rank waited this long, and nothing moved. On a slow link that can be normal.
struct Pause {
    unsigned rank = 0;
    Seconds length{};
};

// A pause that was far longer than the traffic explains, and that cost time.
struct Stall {
    Seconds lost{};
    std::vector<unsigned> ranks{};            // that waited
    std::optional<unsigned> off_core_rank{};  // that was not running, if that explains it
    std::optional<unsigned> sample{};         // none in a warm-up, in the pilot or between two repeats
};

// How often a rank's port has lost its link since the job began, by the driver's own count.
struct LinkDowns {
    unsigned rank = 0;
    std::string device;
    std::uint64_t count = 0;
};

// Keeps the higher count of each port.
void merge(std::vector<LinkDowns>& known, const std::vector<LinkDowns>& more);

// The stalls in some traffic.
struct StallTally {
    std::vector<Stall> stalls{};
    Seconds moving{};  // the timed traffic, less its stalls

    Seconds lost() const;
    Seconds longest() const;
    // How much longer the traffic took for them.
    double factor() const { return moving > Seconds{} ? 1 + lost() / moving : 1; }
    bool is_costly() const;
    // They are more than an accident: one is long, or they recur and are costly.
    bool is_proven() const;
    // "4 stalls of 210 ms to 640 ms took 31% of 5.20 s"
    std::string describe() const;
};

}  // namespace wiregap
