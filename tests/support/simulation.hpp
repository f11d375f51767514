#pragma once

#include <functional>
#include <map>
#include <random>

#include "analysis/catalogue.hpp"
#include "experiment/experiments.hpp"
#include "model/collectives.hpp"
#include "support/requests.hpp"
#include "workload/collective/work.hpp"
#include "workload/session.hpp"

namespace wiregap {

// What a simulated RoCE network really does, whatever its ports say.
struct Truth {
    BitRate port{100e9};
    std::map<std::string, BitRate> slow_hosts{};  // what their ports send at
    std::map<std::string, BitRate> slow_ports{};  // on every host
    Seconds round_trip{4e-6};
    Seconds request_cost{100e-9};
    ByteRate stream{1e12};  // the most on one queue pair
    ByteRate uplink{1e15};  // the most on all edges together
    ByteRate sums{1e12};
    ByteRate copies{1e12};  // from one rank to another of its node, or of a copy or a disk
    double loss = 0;        // each lost packet costs a hundred
    double congestion = 0;  // notices for each packet
    double noise = 0;
    double cpu_load = 0.1;
    bool has_counters = true;
    Route route{"rma(rc_mlx5/nic0:1)", {"rc_mlx5/nic0:1"}};
    std::function<double(const Plan&)> slowdown = [](const Plan&) { return 1; };
    std::function<void(const Plan&, Repeat&)> disturb = [](const Plan&, Repeat&) {};
    std::function<std::set<DataPath>(const Plan&)> paths = [](const Plan&) { return std::set<DataPath>(); };
};

// Runs plans on a clock of its own.
class Simulation final : public Runner {
public:
    Simulation(const Cluster& cluster, Truth truth, unsigned seed)
        : cluster_(cluster), truth_(std::move(truth)), random_(seed) {}

    Repeat repeat(const Plan& plan, std::uint64_t operations) override {
        const Seconds each = operation_time(plan) * truth_.slowdown(plan) * (1 + 100 * truth_.loss) *
                             std::exp(truth_.noise * normal_(random_));
        Repeat repeat{.sample = {operations, each * real(operations), logical_bytes(plan, operations)},
                      .cpu_load = truth_.cpu_load};
        repeat.ranks.assign(plan.ranks(), {repeat.sample.wall, each});
        repeat.timings.seconds.add(each.count());
        if (plan.transport == cluster_.library || plan.library) repeat.route = truth_.route;
        repeat.paths = truth_.paths(plan);
        const double packets = real(operations * divide_up(logical_bytes(plan).count, 4096));
        if (truth_.has_counters)
            repeat.counters = {{0,
                                plan.devices[0],
                                {{"packet_seq_err", std::llround(packets * truth_.loss)},
                                 {"rp_cnp_handled", std::llround(packets * truth_.congestion)}}}};
        truth_.disturb(plan, repeat);
        now_ += repeat.sample.wall;
        return repeat;
    }
    Trial try_out(const Plan& /*plan*/, Seconds /*timeout*/) override { return {}; }
    const Cluster& cluster() const override { return cluster_; }
    void close_all() override {}
    Seconds elapsed() const override { return now_; }

private:
    Seconds operation_time(const Plan& plan) const {
        if (plan.workload == Workload::sum) return plan.size / truth_.sums;
        if (plan.workload == Workload::pingpong)
            return truth_.round_trip + plan.size / in_bytes(truth_.port) * 2;
        if (plan.workload == Workload::barrier) return truth_.round_trip;
        if (plan.transport == "shm" || is_local(plan.workload)) return plan.size / truth_.copies;
        if (library_of(plan.library).chooses_its_path)
            return plan.size / (in_bytes(truth_.port) * 0.95 / bus_factor(plan.workload, plan.ranks()));
        const Work work = work_of(plan);
        const Settings& settings = plan.settings;
        std::map<std::pair<const Port*, bool>, Seconds> port_times;
        Seconds uplink{};
        Seconds longest = work.summed / truth_.sums + busiest_rank(work.memory) / truth_.copies;
        for (const auto& [edge, bytes, message, rail] : traffic_of(plan)) {
            const Port* from = cluster_.port(edge.from, plan.devices_on(rail)[edge.from]).port;
            const Port* to = cluster_.port(edge.to, plan.devices_on(rail)[edge.to]).port;
            const std::string& host = cluster_.host_of(edge.from).name;
            const auto slow = truth_.slow_ports.find(plan.devices_on(rail)[edge.from]);
            const BitRate rate = slow != truth_.slow_ports.end()    ? slow->second
                                 : truth_.slow_hosts.contains(host) ? truth_.slow_hosts.at(host)
                                                                    : truth_.port;
            const double mtu = settings.mtu.value_or(from->mtu);
            const Seconds wire = bytes / in_bytes(rate) * (mtu + 82) / mtu;
            const double messages = bytes / message;
            const unsigned streams = settings.qps * settings.threads;
            longest = std::max({longest, port_times[{from, true}] += wire, port_times[{to, false}] += wire,
                                uplink += bytes / truth_.uplink, bytes / truth_.stream / streams,
                                messages * truth_.request_cost / settings.threads,
                                (wire + messages * truth_.round_trip) / (settings.depth * streams)});
        }
        return longest;
    }

    const Cluster& cluster_;
    Truth truth_;
    std::mt19937 random_;
    std::normal_distribution<double> normal_;
    Seconds now_{};
};

struct Simulated {
    Record record;
    Seconds took;
};

// Takes a command line without the program's name.
inline Simulated simulate(const std::string& line, const Cluster& cluster, const Truth& truth = {},
                          unsigned seed = 1) {
    const Request request = job_of(line + " --ranks " + std::to_string(cluster.ranks.size())).request;
    Record record;
    record.cluster = cluster;
    record.cluster.link_rate = request.link_rate;
    if (request.transport == "ucx") record.cluster.library = "ucx";
    record.launch = "--ranks " + std::to_string(cluster.ranks.size());
    Simulation simulation(record.cluster, truth, seed);
    (request.command == Command::bench ? bench : diagnose)(request, simulation, record, {});
    return {record, simulation.elapsed()};
}

}  // namespace wiregap
