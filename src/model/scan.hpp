#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/plan.hpp"
#include "model/stalls.hpp"

namespace wiregap {

// One NIC's port, and the rank that drives it.
struct ScanPort {
    unsigned rank = 0;
    std::string device;
    unsigned rail = 0;              // its place among its host's ports
    std::optional<unsigned> gpu{};  // whose memory it reaches, among those that its rank sees
    std::string leaf{};             // the switch that it is cabled to, if that was given
};

// `survey` runs beside other pairs, and `replay` repeats that. A `suspect` and a `control` run alone. `reach`
// only asks whether anything arrives.
WIREGAP_ENUM(Purpose, survey, suspect, control, replay, reach);

// Of half a round trip.
struct Latency {
    Seconds min{}, p50{}, p99{}, max{};
};

// One direction of one pair, measured once.
struct PairTest {
    Edge ports;  // indices into Scan::ports
    Purpose purpose = Purpose::survey;
    unsigned round = 0;
    unsigned step = 0;            // tests of one step ran at the same time
    std::vector<double> rates{};  // bytes a second, for each sample, less its stalls; none after a failure
    std::optional<ByteRate> ceiling{};
    std::optional<Latency> latency{};
    std::optional<std::string> failure{};
    bool wrong_data = false;
    bool bound_by_cpu = false;
    Seconds moving{};  // the time of its traffic, less the stalls
    std::vector<Stall> stalls{};
    std::vector<LinkDowns> link_downs{};

    std::optional<ByteRate> rate() const;  // the median
    // What a job would get: that rate, less the time that the stalls took.
    std::optional<ByteRate> sustained_rate() const;
};

// Several ports write to one at once.
struct Incast {
    unsigned receiver = 0;  // like the senders, an index into Scan::ports
    std::vector<unsigned> senders{};
    std::optional<ByteRate> rate{};  // into the receiver, in the best of its samples
    std::optional<ByteRate> ceiling{};
    Seconds time{};  // of all its samples
    // Over that time, on all its ports: packets that were lost or marked for congestion, and the longest
    // pause.
    std::optional<std::uint64_t> lost{}, marked{};
    std::optional<Seconds> paused{};
    std::optional<std::string> failure{};
    bool wrong_data = false;
};

struct LostRank {
    unsigned rank = 0;
    std::string why;
};

struct Scan {
    Bytes size;  // of a message
    Settings settings{};
    std::vector<ScanPort> ports{};
    std::vector<ScanPort> down{};  // should have taken part
    std::vector<LostRank> lost{};
    std::vector<PairTest> tests{};
    std::vector<Incast> incasts{};
    unsigned rounds = 0, retest_rounds = 0;
    std::uint64_t pairs = 0, pairs_tried = 0;
    std::optional<Seconds> budget_needed{};  // for all pairs, if this one was too short

    std::optional<ByteRate> usual{};  // what a good pair reaches
    bool is_conclusive = false;       // something was measured, and no suspicion is left open
    std::string summary{};
    std::vector<std::string> exclude{};  // the hosts to keep out of a job
};

}  // namespace wiregap
