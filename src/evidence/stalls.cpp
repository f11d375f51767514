#include "evidence/stalls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "evidence/loss.hpp"
#include "expect/path.hpp"
#include "job/stalls.hpp"
#include "model/thresholds.hpp"

namespace wiregap {
namespace {

std::string for_ten_seconds(std::string command) {
    return command.insert(std::min(command.find("  # "), command.size()), " --duration 10s");
}

// Only some of its samples, with their loads and their counts of loss.
Measurement part_of(const Measurement& whole, const std::vector<std::size_t>& samples) {
    Measurement some = whole;
    some.samples.clear();
    some.cpu_loads.clear();
    some.stalls.clear();
    some.counters = {{0, whole.plan.devices[0], {}}};
    for (const std::size_t index : samples) {
        some.samples.push_back(whole.samples[index]);
        if (index < whole.cpu_loads.size()) some.cpu_loads.push_back(whole.cpu_loads[index]);
        for (const auto& [counter, growth] : whole.samples[index].losses)
            some.counters[0].growth[counter] += growth;
    }
    return some;
}

// The samples that had no stall longer than this, or else all of them.
std::vector<std::size_t> quiet_samples(const Measurement& m, Seconds longest) {
    std::vector<std::size_t> all, quiet;
    for (std::size_t index = 0; index < m.samples.size(); ++index) {
        all.push_back(index);
        if (std::ranges::none_of(
                m.stalls, [&](const Stall& stall) { return stall.sample == index && stall.lost > longest; }))
            quiet.push_back(index);
    }
    return quiet.empty() ? all : quiet;
}

}  // namespace

RunStalls stalls_of(const Record& record) {
    RunStalls all;
    const bool has_many_edges = std::ranges::any_of(
        record.measurements, [](const Measurement& m) { return m.plan.pairs.size() > 1; });
    for (const Measurement& m : record.measurements) {
        merge(all.link_downs, m.link_downs);
        for (unsigned rank = 1;
             rank < m.plan.ranks() && !is_local(m.plan.workload) && !transport_of(m.plan).shares_memory;
             ++rank)
            all.crosses_a_link =
                all.crosses_a_link || path_of(record.cluster, m.plan.devices, {0, rank}).leaves_device;
        if (all.command.empty() && !m.link_downs.empty()) all.command = for_ten_seconds(m.command);
        // Sums, and one edge of many, would dilute the stalls of a port that they do not use.
        const bool may_avoid_them = is_local(m.plan.workload) || (has_many_edges && m.plan.pairs.size() == 1);
        if (m.stalls.empty() && may_avoid_them && record.measurements.size() > 1) continue;
        Seconds moving = m.total().wall;
        for (const Stall& stall : m.stalls) {
            if (stall.sample) moving -= stall.lost;
            (stall.off_core_rank ? all.of_host : all.of_path).stalls.push_back(stall);
            if (all.command.empty() && !stall.off_core_rank) all.command = for_ten_seconds(m.command);
        }
        all.of_path.moving += moving;
        all.of_host.moving += moving;
    }
    return all;
}

// A stalled repeat is left out whole, since its counters and its load are those of the stall. If all stalled,
// each is shortened instead.
Measurement without_stalls(const Measurement& measurement) {
    if (measurement.stalls.empty() || measurement.samples.empty()) return measurement;
    const std::vector<std::size_t> kept = quiet_samples(measurement, {});
    Measurement steady = part_of(measurement, kept);
    for (std::size_t i = 0; i < kept.size(); ++i) {
        Seconds& wall = steady.samples[i].wall;
        wall = std::max(wall - lost_in(measurement.stalls, kept[i]), wall / 1000);
    }
    for (Seconds& time : steady.pair_times) time *= steady.total().wall / measurement.total().wall;
    return steady;
}

bool loses_steadily(const Measurement& measurement, const Cluster& cluster) {
    if (measurement.samples.empty() || !measurement.link_downs.empty()) return false;
    // A cut link loses packets only in the repeats that it stops for long. One lost packet costs next to
    // nothing, or on RDMA, which sends all that followed it again, up to the time of a full queue.
    const Plan& plan = measurement.plan;
    const Sample fastest = std::ranges::max(measurement.samples, {}, &Sample::rate);
    const bool goes_back = is_rdma(cluster.port(0, plan.devices[0]).port->framing);
    const Seconds queue = fastest.wall * plan.settings.depth / real(fastest.operations);
    const std::vector<std::size_t> quiet =
        quiet_samples(measurement, std::max(threshold::longest_recovery, goes_back ? queue : Seconds{}));
    const auto loss_of = [&](const std::vector<std::size_t>& samples) {
        return loss_in(part_of(measurement, samples), cluster).value_or(Loss{});
    };
    const auto lossy =
        std::ranges::count_if(quiet, [&](std::size_t one) { return loss_of({one}).lost > 0U; });
    return static_cast<double>(lossy) / real(quiet.size()) >= threshold::share_of_lossy_repeats &&
           loss_of(quiet).loses_heavily();
}

std::string describe_rank(const Cluster& cluster, unsigned rank) {
    return cluster.hosts.size() > 1
               ? fmt::format("rank {} ({})", rank, name_of(cluster, cluster.host_of(rank)))
               : fmt::format("rank {}", rank);
}

std::string describe(const Cluster& cluster, const LinkDowns& port) {
    return fmt::format("{} lost its link {}", cluster.describe(port.rank, port.device),
                       port.count == 1 ? "once" : counted(port.count, "time"));
}

}  // namespace wiregap
