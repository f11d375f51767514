#pragma once

// Questions about wiregap's own measurements in a record.

#include "expect/path.hpp"
#include "model/record.hpp"

namespace wiregap {

// These are null if no such measurement has a sample.
const Measurement* find_measurement(const Record& record, const Plan& plan);
const Measurement* find_measurement(const Record& record, RungKind kind);
const Measurement* fastest_measurement(const Record& record);

// The first measurement whose bytes took this path.
const Measurement* that_took(const Record& record, DataPath path);

// The workload that experiments were run for, if any were.
const Plan* diagnosed_plan(const Record& record);

// A plan in which NCCL ran on the whole job, or was to. Null if there is none.
const Plan* plan_on_nccl(const Record& record);

// The interval of the ratio of two rates, from repeats that ran side by side.
std::optional<Interval> ratio_interval(const Measurement& above, const Measurement& below);
// Whether that whole interval lies above the counting factor.
bool is_surely_faster(const Measurement* above, const Measurement& below);

inline unsigned streams_of(const Plan& plan) { return plan.settings.qps * plan.settings.threads; }
inline Bytes bytes_in_flight(const Plan& plan) {
    return plan.load ? plan.size * plan.blocks * plan.load->concurrency
                     : plan.size * plan.settings.depth * streams_of(plan);
}
// "4 connections on 2 threads", or for a disk "2 threads".
std::string describe_streams(const Plan& plan);

// Whether it is so far below its ceiling that the gap could count.
bool falls_short(const Measurement& measurement);

// Its median over all its bytes in all its time.
inline double hidden_factor(const Measurement& m) { return m.rate() / m.total().rate(); }
// A measurement of the workload itself whose median hides a loss that counts, if there is one.
const Measurement* uneven_workload(const Record& record);

// A pair of ranks that the measurements used, on the ranks' own devices.
struct PairInUse {
    Edge pair;
    Path path;
    ByteRate fastest;  // the most that a measurement put on it
};
std::vector<PairInUse> pairs_in_use(const Record& record);

}  // namespace wiregap
