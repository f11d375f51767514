#include "run/repeats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "ceiling/formulas.hpp"
#include "run/planner.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

// --device lists the ranks of one host. Where hosts differ, these are rank 0's host's.
std::string device_option(const Plan& plan, const Cluster& cluster) {
    std::vector<std::string> local;
    bool is_default = true;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        is_default = is_default && plan.devices[rank] == default_device(cluster, rank);
        if (cluster.ranks[rank].host == 0) local.push_back(plan.devices[rank]);
    }
    return is_default && plan.devices == cluster.devices()
               ? ""
               : fmt::format(" --device {}", fmt::join(local, ","));
}

}  // namespace

// Names only what `bench` would not choose by itself.
std::string bench_command(const Plan& plan, const Record& record) {
    const Cluster& cluster = record.cluster;
    std::string command =
        fmt::format("wiregap bench {} {} --transport {}{} --size {}", name(plan.workload), record.launch,
                    plan.transport, device_option(plan, cluster), argument(plan.size));
    Request request;
    request.workload = plan.workload;
    if (plan.workload == Workload::allreduce) request.algorithm = plan.algorithm;
    const auto bench_would = [&] { return plan_for(request, cluster, plan.devices, plan.size); };
    const auto set = [&](auto option, auto value_of) {
        if (value_of(bench_would()) != value_of(plan)) request.*option = value_of(plan);
    };
    if (plan.ranks() % 2 != 0 || bench_would().pairs != plan.pairs) request.pairs = plan.pairs;
    set(&Request::qps, [](const Plan& p) { return p.settings.qps; });
    set(&Request::threads, [](const Plan& p) { return p.settings.threads; });
    set(&Request::span, [](const Plan& p) { return p.span; });
    set(&Request::chunk, [](const Plan& p) { return p.chunk; });
    set(&Request::depth, [](const Plan& p) { return p.settings.depth; });
    set(&Request::batch, [](const Plan& p) { return p.settings.batch; });
    set(&Request::completion, [](const Plan& p) { return p.settings.completion; });
    set(&Request::registration, [](const Plan& p) { return p.settings.registration; });
    set(&Request::mtu, [](const Plan& p) { return p.settings.mtu; });
    set(&Request::use_inline, [](const Plan& p) { return p.settings.use_inline; });
    set(&Request::relaxed_ordering, [](const Plan& p) { return p.settings.relaxed_ordering; });
    request.link_rate = cluster.link_rate;
    for (const auto& [option, value] : terms_of(request))
        if (option.starts_with("--") && option != "--budget") command += fmt::format(" {} {}", option, value);
    return command;
}

Measurement begin_measurement(const Plan& plan, const Record& record) {
    const std::vector<Transfer> traffic = traffic_of(plan);
    Measurement measurement{.plan = plan,
                            .command = bench_command(plan, record),
                            .ceiling = ceiling_of(record.cluster, plan, traffic)};
    if (is_point_to_point(plan.workload)) return measurement;
    measurement.bus_factor = plan.workload == Workload::allreduce ? allreduce_minimum(plan.ranks()) : 0;
    measurement.wire_factor = 0;
    for (const Transfer& transfer : traffic)
        measurement.wire_factor = std::max(measurement.wire_factor, transfer.bytes / plan.size);
    return measurement;
}

Seconds round_trip(Runner& runner, Plan pairs) {
    pairs.size = pairs.span = 8_B;
    pairs.settings = {};
    runner.repeat(pairs, 1);
    const Repeat repeat = runner.repeat(pairs, 5);
    // The least delayed of each pair's five; a stall or a lost packet says nothing of the distance.
    Seconds longest{};
    for (std::size_t first = 0; first + 5 <= repeat.operation_times.size(); first += 5)
        longest = std::max(longest, std::ranges::min(std::span(repeat.operation_times).subspan(first, 5)));
    return longest;
}

WarmUp warm_up(Runner& runner, const Plan& plan, Seconds time) {
    WarmUp warm;
    for (std::uint64_t operations = 1;;) {
        const Sample sample = runner.repeat(plan, operations).sample;
        const bool was_cold = warm.spent.operations == 0;
        warm.spent.operations += operations;
        warm.spent.wall += sample.wall;
        if (was_cold || rate_of(plan, sample) > rate_of(plan, warm.fastest)) warm.fastest = sample;
        const std::uint64_t fitting = operations_in(time, warm.fastest);
        if (fitting < 2 * operations || (!was_cold && sample.wall > time / 2)) return warm;
        operations = std::min(fitting, 32 * operations);
    }
}

std::uint64_t operations_in(Seconds time, Sample sample) {
    const Seconds each =
        std::max<Seconds>(sample.wall, std::chrono::nanoseconds(1)) / real(sample.operations);
    return static_cast<std::uint64_t>(std::max(std::round(time / each), 1.0));
}

}  // namespace wiregap
