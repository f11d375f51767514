#include "cli/coordinate.hpp"

#include <fmt/format.h>

#include "analysis/analyse.hpp"
#include "cli/input.hpp"
#include "expect/path.hpp"
#include "experiment/experiments.hpp"
#include "job/placement.hpp"
#include "job/repeats.hpp"
#include "plan/planner.hpp"
#include "readers/switches.hpp"
#include "scan/scan.hpp"

namespace wiregap {
namespace {

// Naming one NIC is what perftest's users are used to, and on one host that tests no link.
void warn_of_loopback(const Request& request, Record& record) {
    const Cluster& cluster = record.cluster;
    if (!transport_of(cluster).is_rdma || request.workload == Workload::sum || cluster.ranks.size() < 2)
        return;
    for (std::size_t rail = 0; rail <= cluster.ranks[0].more_rails.size(); ++rail) {
        std::vector<std::string> devices;
        for (const Rank& rank : cluster.ranks)
            devices.push_back(rail == 0 ? rank.device : rank.more_rails.at(rail - 1));
        const std::vector<Edge> edges = edges_of(request, cluster);
        if (std::ranges::any_of(edges,
                                [&](Edge edge) { return path_of(cluster, devices, edge).leaves_device; }))
            continue;
        record.notes.push_back(fmt::format(
            "The traffic{} stays inside {} and crosses no link. To test one, {} with --device, or run on two "
            "hosts.",
            rail == 0 ? "" : fmt::format(" of rail {}", rail + 1), devices[0],
            cluster.has_pretend_nodes() ? "name a port for every rank, and other ones on each node,"
                                        : "name two ports"));
    }
}

Switches read_switches(const std::string& path) try {
    return Switches(std::move(read_files({path})[0].bytes));
} catch (const UsageError& error) {
    throw UsageError(fmt::format("--switches: {}", error.what()));
}

void add_leaves(const Switches& switches, Record& record) {
    std::vector<ScanPort>& ports = record.scan.value().ports;
    for (ScanPort& port : ports)
        port.leaf =
            switches.leaf_of(record.cluster.host_of(port.rank), record.cluster.port(port.rank, port.device));
    if (const auto unknown = std::ranges::count(ports, "", &ScanPort::leaf))
        record.notes.push_back(
            fmt::format("--switches does not name {} of the {} ports.", unknown, ports.size()));
}

Observer observer_of(Output& output) {
    return {[&](const std::string& words) { output.progress(words); },
            [&](const Measurement& so_far) { output.interval(so_far); },
            [&](const Record& so_far) { output.update(so_far); },
            [&](const Measurement& so_far) { output.repeat(so_far); }};
}

}  // namespace

void coordinate_scan(const Request& request, const ScanRanks& job, Record& record, Output& output) {
    const Clock::time_point began = job.now();
    constexpr double share_of_pairs = 0.7;  // of the budget, beside incasts
    const auto switches = request.switches ? std::optional(read_switches(*request.switches)) : std::nullopt;
    list_ports(job, request, record);
    if (switches) add_leaves(*switches, record);
    const Observer observer = observer_of(output);
    run_scan(*pair_tester_on(job, request, record, began),
             request.budget * (request.incast ? share_of_pairs : 1), record, observer);
    if (request.incast) run_incasts(job, request, record, began, observer);
    add_findings(record);
}

void coordinate(const Job& job, const Ask& ask, const Now& now, Record& record, Output& output) {
    const Observer observer = observer_of(output);
    Clock::time_point began = now();
    record.cluster = place_ranks(ask, job.request, record.notes, observer);
    // Making a file and starting the GPUs' driver are no part of the budget.
    if (is_disk(job.request.workload) || job.request.wants_gpu()) began = now();
    warn_of_loopback(job.request, record);
    if (job.request.format == TableFormat::nccl_tests && !job.request.wants_gpu())
        record.notes.emplace_back(
            "These figures are of host memory. For those of NCCL on GPUs, give --library nccl.");
    note_meaning(job.request, record);
    observer.update(record);
    Coordinator coordinator(ask, record.cluster, began, job.request.strict, now);
    try {
        (job.request.command == Command::bench ? bench : diagnose)(job.request, coordinator, record,
                                                                   observer);
    } catch (const WrongData& error) {
        record.experiments.reset();
        record.measurements.push_back({.plan = error.plan, .verified = false});
        output.update(record);
        throw;
    }
    coordinator.close_all();
    coordinator.leave();
}

}  // namespace wiregap
