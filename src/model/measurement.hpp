#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/plan.hpp"
#include "model/statistics.hpp"

namespace wiregap {

// By the driver's own names. `sent_bytes` and `sent_packets` are ours, and in those units for every driver.
using Counters = std::map<std::string, std::uint64_t>;

// How one port's counters moved. `rank` is the first rank on that port.
struct PortCounters {
    unsigned rank = 0;
    std::string device;
    Counters growth;
};

struct Sample {
    std::uint64_t operations = 0;  // requests on each pair, or iterations of a collective
    Seconds wall{};                // first post to last completion
};

// One timed and checked run of a plan.
struct Repeat {
    Sample sample;
    std::vector<Seconds> rank_times{};
    std::vector<Seconds> operation_times{};  // an even selection, not all
    std::vector<PortCounters> counters{};
    double cpu_load = 0;  // share of the time that the busiest thread, or the kernel on one core, was running
};

// The repeats of one plan, and the figures that follow from them.
struct Measurement {
    Plan plan;
    std::string role{};  // its place in a diagnosis
    std::string command{};
    Sample warmup{};
    std::vector<Sample> samples{};
    std::vector<Seconds> operation_times{};
    std::vector<PortCounters> counters{};
    std::vector<double> cpu_loads{};
    std::optional<bool> verified{};
    std::optional<ByteRate> ceiling{};
    double bus_factor = 1;   // busbw over algbw, as nccl-tests defines them
    double wire_factor = 1;  // bytes sent (by one rank of a collective) over logical bytes

    void add(const Repeat& repeat);
    Sample total() const;
    std::vector<double> rates() const;  // bytes a second, for each sample
    ByteRate rate() const;              // their median
    std::optional<Interval> rate_interval() const;
    ByteRate sustained_rate() const;  // all bytes over all timed seconds
    Seconds operation_time(double share) const;
};

ByteRate rate_of(const Plan& plan, Sample sample);

}  // namespace wiregap
