#pragma once

#include <string>

#include "job/runner.hpp"

namespace wiregap {

// A measurement with no repeats yet: its ceiling, its byte counts, and the command that makes it.
Measurement begin_measurement(const Plan& plan, const Record& record);

// Says so if a collective runs at other sizes than were asked for, or on fewer ports than the ranks have.
void note_meaning(const Request& request, Record& record);

// The time of one small request on the plan's slowest pair, there and back.
Seconds round_trip(Runner& runner, const Plan& pairs);

// Each repeat starts and ends with an empty link, which costs a round trip. This many make that negligible.
constexpr double round_trips_in_a_repeat = 50;

struct WarmUp {
    Sample spent;
    Sample fastest;
    Sample last;  // the longest
};

// Runs ever longer repeats, from one operation up, until one takes about `time`.
WarmUp warm_up(Runner& runner, const Plan& plan, Seconds time);

// The fewest operations that give a plan its shape.
inline std::uint64_t window_of(const Plan& plan) {
    return plan.load   ? plan.load->concurrency
           : plan.disk ? std::uint64_t{plan.settings.depth} * plan.settings.threads
                       : 1;
}

// Rounds the count up to fill a window and, for a stream, to be equal on each rail.
inline std::uint64_t fitted_count(const Plan& plan, std::uint64_t operations) {
    const std::uint64_t unit = is_stream(plan.workload) && plan.rails() > 1
                                   ? std::uint64_t{plan.settings.threads} * plan.settings.qps
                                   : 1;
    return divide_up(std::max(operations, window_of(plan)), unit) * unit;
}

// How many operations take `time` at the pace of `sample`.
std::uint64_t operations_in(Seconds time, const Sample& sample);

}  // namespace wiregap
