#include <fmt/format.h>

#include <algorithm>

#include "analysis/verdict.hpp"
#include "evidence/job.hpp"
#include "evidence/measurements.hpp"

namespace wiregap {
namespace {

// The same traffic, with the experiments that a text cannot hold.
std::string experiment_for(const Record& record, const Report& report) {
    const bool is_moe = report.workload == "moe";
    const auto nodes = nodes_of(record);
    if (report.workload == "copy") return "wiregap diagnose copy";
    if (report.workload.starts_with("disk"))
        return fmt::format("wiregap diagnose {}{}",
                           report.workload == "disk-write" ? "disk-write" : "disk-read",
                           uses_gpus(report) ? " --memory cuda" : "");
    if (nodes == 1U && uses_gpus(report) && (is_moe || !is_collective(report))) return "sudo wiregap topo";
    const auto& names = names_of(Workload{});
    std::string line = "wiregap diagnose ";
    line += std::ranges::count(names, report.workload) != 0 ? report.workload : "allreduce";
    const unsigned ranks = std::max(report.ranks.value_or(2), 2U);
    if (report.source == "gloo") line += fmt::format(" --ranks {} --library gloo", ranks);
    const bool is_nccl = uses_gpus(report) && is_collective(report) && !is_moe;
    if (uses_gpus(report)) line += is_nccl ? " --library nccl" : " --memory cuda";
    if (nodes == 1U && is_nccl) return fmt::format("{} --ranks {}", line, ranks);
    if (is_moe && report.setting("mode") == "low-latency") line += " --mode low-latency";
    if (report.settings.contains("algo") && !is_nccl) line += " --algo " + report.setting("algo");
    if (const Bytes size = size_of(report);
        size.count > 0 && !is_moe && (report.source == "gloo" || !is_collective(report)))
        line += " --size " + argument(std::min(size, 1024_MiB));
    if (report.settings.contains("transport")) line += " --transport " + report.setting("transport");
    if (report.settings.contains("device") && !is_collective(report))
        line += " --device " + report.setting("device");
    if (report.settings.contains("bidirectional")) line += " --bidirectional";
    if (record.cluster.link_rate) line += " --link-rate " + argument(*record.cluster.link_rate);
    return report.source == "gloo" ? line
                                   : fmt::format("mpirun -n {} --map-by {} {}", ranks,
                                                 nodes > 1U && ranks > nodes
                                                     ? fmt::format("ppr:{}:node", ranks / nodes.value_or(1))
                                                     : "node",
                                                 line);
}

}  // namespace

std::string next_experiment(const Record& record) {
    if (const Report* subject = subject_of(record)) return experiment_for(record, *subject);
    constexpr std::string_view bench = "wiregap bench ";
    if (const Measurement* best = fastest_measurement(record);
        best != nullptr && best->command.starts_with(bench) && best->plan.workload != Workload::sum)
        return "wiregap diagnose " + best->command.substr(bench.size());
    if (nodes_of(record) == 1U) return "sudo wiregap topo";
    if (!record.findings.empty() && !record.findings[0].command.empty()) return record.findings[0].command;
    return "mpirun -n 2 --map-by node wiregap diagnose write";
}

}  // namespace wiregap
