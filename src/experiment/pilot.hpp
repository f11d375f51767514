#pragma once

#include <string>
#include <vector>

#include "job/runner.hpp"
#include "plan/pinning.hpp"
#include "plan/planner.hpp"

namespace wiregap {

// Short runs that size and choose the experiments.
struct Pilot {
    std::vector<std::string> best_devices;  // the given ones, unless idle ports relieve a shared one
    Edge slowest;
    ByteRate rate;                             // of that pair alone
    std::optional<ByteRate> rate_among_all{};  // of a pair, when all run at once
    Seconds round_trip{};
    std::optional<ByteRate> rate_as_given{};  // the same on the ranks' own ports, if those are not the best
    std::optional<Edge> on_faster_nics{};  // moe: the fastest pair, if its NICs are unlike the slowest one's
    // With no rating, a pair that is clearly faster than the slowest, and the ends of that which stay slow
    // with a third rank.
    std::optional<Edge> good_pair{};
    std::vector<unsigned> slow_ends{};
    bool reaches_all = false;  // moe: every rank can reach every other, and not only its rail
    // Of a run with next to no bytes on all pairs, at the worst: ranks that lack cores start and end late.
    Seconds start_cost{};
    Seconds shortest_run{};            // of all pairs at once, to keep that cost to a few percent
    bool wants_streams = false;        // the request's queue pairs and threads beat a single one
    std::optional<Binding> binding{};  // if it is suspect, and the tuned rungs therefore leave it
    std::vector<std::string> notes{};
    std::vector<Stall> stalls{};

    Tuning tuning(Bytes message) const;
    // The request for raw traffic on these pairs, with every choice left to the planner.
    Request raw_request(const Request& request, std::vector<Edge> edges) const;
};

Pilot run_pilot(const Request& request, const Cluster& cluster, Runner& ranks, const Observer& observer);

}  // namespace wiregap
