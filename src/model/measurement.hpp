#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/distribution.hpp"
#include "base/statistics.hpp"
#include "model/plan.hpp"
#include "model/stalls.hpp"

namespace wiregap {

// By the driver's own names. `sent_bytes` and `sent_packets` are ours, and in those units for every driver.
using Counters = std::map<std::string, std::uint64_t>;

// How one port's counters moved. `rank` is the first rank on that port.
struct PortCounters {
    unsigned rank = 0;
    std::string device;
    Counters growth;
};

// What one operation puts on a port, by the plan. `rank` is one of the port's host.
struct PortUse {
    unsigned rank = 0;
    std::string device;
    std::vector<unsigned> ranks{};  // none on an idle fabric port
    Bytes sent{}, received{};       // payload
    Bytes on_the_wire{};            // what is sent, with its packets' headers
    std::optional<Seconds> busy{};  // the longer direction, at the port's rating
};

struct Sample {
    std::uint64_t operations = 0;  // on each pair, or iterations of a collective
    Seconds wall{};                // first post to last completion
    Bytes bytes{};                 // logical
    Seconds start{};               // since the measurement's first
    // The longest that one rank was kept from running, by other work or because it or its VM was stopped.
    Seconds off_core{};
    unsigned off_core_rank = 0;
    Seconds frozen{};  // the part of it for which the rank was stopped, even if no traffic ran then
    std::vector<Pause> pauses{};
    Seconds control_delay{};  // how late the orders around it were, if they take the path under test

    Counters losses{};  // in a diagnosis, what the ports counted of packets and their loss in this sample

    ByteRate rate() const { return bytes / wall; }
    void add(const Sample& more);
};

// Of single operations, in seconds and bytes a second. Only a load has more than the first.
struct Timings {
    Distribution seconds{}, rates{}, batch_seconds{}, batch_rates{};

    void merge(const Timings& other);
};

// The way that a library chose, in its own words.
struct Route {
    std::string summary;             // "rma_am(tcp/lo)"
    std::vector<std::string> lanes;  // those that carry the data: "tcp/lo"
    bool emulated = false;           // the target's CPU does what should be one-sided
    bool strays = false;             // it is known not to be the plan's
};

// One rank's part in a collective's singly timed iterations, summed over them.
struct RankTime {
    Seconds inside{};   // from entering to leaving
    Seconds waiting{};  // of that, before the last rank had entered
    Seconds caused{};   // the others' mean waiting, where this rank was that last one
    Seconds running{};  // of the whole time, on a core

    void add(const RankTime& more);
};

// One timed and checked run of a plan.
struct Repeat {
    struct Part {
        Seconds wall{};
        Seconds fastest{};  // operation
    };

    Sample sample;
    std::vector<Part> ranks{};
    Timings timings{};
    std::vector<PortCounters> counters{};
    double cpu_load = 0;  // share of the time that the busiest thread, or the kernel on one core, was running
    std::optional<Route> route{};
    std::vector<RankTime> rank_times{};
    std::set<DataPath> paths{};
    std::vector<LinkDowns> link_downs{};
};

// The repeats of one plan, and the figures that follow from them.
struct Measurement {
    Plan plan;
    std::string role{};  // its place in a diagnosis
    std::string command{};
    std::vector<std::string> cpus{};  // that each rank ran on
    Sample warmup{};
    std::vector<Sample> samples{};
    std::vector<Seconds> pair_times{};   // over all samples
    std::vector<Seconds> group_times{};  // likewise, of the slowest rank of each group
    std::vector<RankTime> rank_times{};
    Timings timings{};
    std::vector<PortCounters> counters{};
    std::vector<PortUse> ports{};
    std::vector<double> cpu_loads{};
    std::optional<Route> route{};
    std::set<DataPath> paths{};
    std::optional<bool> verified{};
    std::optional<ByteRate> ceiling{};
    double bus_factor = 1;  // busbw over algbw, as nccl-tests defines them
    // Bytes on the wire over logical bytes: those of a collective's busiest rank, or of moe's mean one.
    std::optional<double> wire_factor = 1;
    std::optional<double> nvl_factor{};  // moe in normal mode: DeepEP's NVL figure over the rate
    std::vector<Stall> stalls{};
    std::vector<LinkDowns> link_downs{};

    void add(const Repeat& repeat);
    Sample total() const;
    std::vector<double> rates() const;  // bytes a second, for each sample
    ByteRate rate() const;              // their median; for a load, the sustained rate
    std::optional<Interval> rate_interval() const;
    // All bytes over all time, if the median hides that this is lower: by stalls, or by more than 10%.
    std::optional<ByteRate> hidden_rate() const;
    // The median share of a repeat for which a rank was kept from running.
    double off_core_share() const;
    ByteRate pair_rate(std::size_t pair) const;  // its bytes over its own time
    ByteRate group_rate(std::size_t group) const { return total().bytes / group_times.at(group); }
    double messages_per_s() const;
    // Of all samples, for bytes that each operation moves.
    Bytes in_all(Bytes each) const;
    std::optional<Bytes> counted_by(const PortUse& port) const;
    std::optional<double> share_of(const PortUse& port) const;  // of its rating
    // What the ports counted, for each rank. Unknown unless all of them have a counter.
    std::optional<ByteRate> counted_rate() const;
    // Of a disk read's bytes, those that the kernel did not fetch from storage.
    std::optional<double> unfetched_share() const;
    // The mean over the ranks and the singly timed iterations.
    Seconds mean_waiting() const;
    // Unknown for repeats shorter than the clock of a thread's time is good for.
    std::optional<double> running_share(const RankTime& time) const;
    Seconds per_iteration(Seconds sum) const { return sum / real(timings.seconds.count); }
    Seconds operation_time(double share) const { return Seconds{timings.seconds.quantile(share)}; }
};

// The fastest dispatch and the fastest combine, where there are any.
std::vector<const Measurement*> best_of_each_phase(const std::vector<Measurement>& measurements);

}  // namespace wiregap
