#include "diagnosis/explain.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/deepep.hpp"
#include "diagnosis/descent.hpp"
#include "diagnosis/evidence.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/sustained.hpp"
#include "diagnosis/text_ladder.hpp"
#include "model/collectives.hpp"
#include "workload/session.hpp"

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
    const auto names = names_of(Workload{});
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

TextLadder ladder_of_a_bench(const Record& record) {
    TextLadder ladder;
    const Measurement* best = nullptr;
    for (const Measurement& measurement : record.measurements)
        if (!measurement.samples.empty() && (best == nullptr || measurement.rate() > best->rate()))
            best = &measurement;
    if (best == nullptr) return ladder;
    ladder.diagnosis.achieved = best->rate();
    if (best->command.starts_with("wiregap bench ") && best->plan.workload != Workload::sum)
        ladder.check = "wiregap diagnose " + best->command.substr(sizeof "wiregap bench " - 1);
    if (!best->ceiling || is_in_times(best->plan.workload) || is_local(best->plan.workload)) {
        ladder.doubt = best->ceiling && is_local(best->plan.workload)
                           ? "A link's rate is only a bound here, and bench runs no experiments."
                           : "This run has no ceiling to be held to, and bench runs no experiments.";
        return ladder;
    }
    Descent descent(ladder.diagnosis);
    descent.start(
        best->plan.moe ? "the ceiling of " + describe(best->plan) : "the ceiling at " + text(best->plan.size),
        *best->ceiling);
    descent.measure({Layer::unexplained, "unexplained", "the rest",
                     "bench runs no experiments that could account for the rest"},
                    *best);
    add_slow_repeats_step(ladder.diagnosis, *best);
    return ladder;
}

void restate_ceilings(Record& record) {
    for (Measurement& m : record.measurements)
        if (!m.ports.empty()) m.ports = port_uses(record.cluster, m.plan, traffic_of(m.plan));
    for (Measurement& m : record.measurements)
        if (m.plan.workload != Workload::barrier && !(m.route && m.route->strays))
            m.ceiling = ceiling_of(record.cluster, m.plan, traffic_of(m.plan));
}

void complete_reports(Record& record) {
    complete_deepep(record);
    for (Report& report : record.reports) {
        if (!report.ranks && report.source == "nccl-tests" && record.log.nccl)
            report.ranks = record.log.nccl->ranks;
        if (report.source != "gloo" || report.workload != "allreduce" || report.ranks < 2U) continue;
        const unsigned ranks = report.ranks.value_or(2);
        for (Row& row : report.rows) {
            row.bus = row.rate.value_or(ByteRate{}) * bus_factor(Workload::allreduce, ranks);
            if (report.settings.contains("algo"))
                row.wire = report.setting("algo") == "naive-ring"
                               ? row.rate.value_or(ByteRate{}) * (ranks - 1)
                               : row.bus;
        }
    }
}

double unexplained_factor(const Diagnosis& diagnosis) {
    double factor = 1;
    for (const Step& step : diagnosis.steps)
        factor *= step.layer == Layer::unexplained ? std::max(step.factor, 1.0) : 1;
    return factor;
}

// A problem that the text proves decides, though no step is its own, unless far more is missing than it can
// cost.
const Finding* deciding_problem(const Record& record, const Diagnosis& diagnosis, bool is_sure) {
    const double missing = is_sure ? unexplained_factor(diagnosis) : 1;
    const Finding* deciding = nullptr;
    double most = 0;
    for (const Finding& finding : record.findings) {
        const Rule* rule = find_rule(finding.rule);
        const bool has_a_step = std::ranges::count(diagnosis.steps, finding.rule, &Step::cause) != 0;
        if (finding.severity != Severity::problem || rule == nullptr ||
            (has_a_step && missing > counting_factor))
            continue;
        if (rule->most_loss > most && std::max(rule->most_loss, counting_factor) >= missing) {
            deciding = &finding;
            most = rule->most_loss;
        }
    }
    return deciding;
}

// A run on GPUs that reached its ceiling was not held back by its path, whatever else the text mentions.
void acquit(Record& record, const Report& subject) {
    for (Finding& finding : record.findings) {
        const auto is_among = [&](std::initializer_list<std::string_view> ids) {
            return std::ranges::count(ids, finding.rule) != 0;
        };
        if (is_among({"nic-gpu-distance"}) ||
            (is_collective(subject) &&
             is_among({"gpu-p2p-unavailable", "gdr-off", "socket-fallback", "acs-redirect",
                       "vm-or-wrong-topology", "mixed-or-mismatched-nics"})))
            finding.severity = Severity::note;
    }
}

void reach_verdict(Record& record, const TextLadder& ladder, const std::string& experiment) {
    Diagnosis& diagnosis = record.diagnosis.value();
    const bool is_sure = diagnosis.reference && ladder.doubt.empty();
    const bool names_a_cause = is_sure && diagnosis.verdict != Verdict::inconclusive && diagnosis.cause;
    if (const Finding* problem = deciding_problem(record, diagnosis, is_sure);
        problem != nullptr && (!names_a_cause || problem->layer == Layer::accounting)) {
        diagnosis.verdict = problem->layer == Layer::accounting ? Verdict::inconclusive
                                                                : parse_name<Verdict>(name(problem->layer));
        diagnosis.cause = problem->rule;
        diagnosis.summary = problem->evidence;
        diagnosis.remedy = problem->remedy;
        diagnosis.command = problem->command.empty() ? experiment : problem->command;
    } else if (!is_sure) {
        diagnosis.verdict = Verdict::inconclusive;
        diagnosis.cause.reset();
        diagnosis.summary = !ladder.doubt.empty()
                                ? ladder.doubt
                                : "Nothing in it was shown to be wrong, and it has no rate to judge.";
        diagnosis.remedy.clear();
    } else if (diagnosis.verdict == Verdict::inconclusive && diagnosis.cause) {
        diagnosis.summary = fmt::format("A factor of {} is unexplained. {}",
                                        significant(unexplained_factor(diagnosis)), diagnosis.summary);
        if (std::ranges::any_of(record.findings, [&](const Finding& finding) {
                return finding.severity == Severity::problem &&
                       std::ranges::count(diagnosis.steps, finding.rule, &Step::cause) == 0;
            }))
            diagnosis.summary += " The problems below are not known to cost that much.";
    }
    if (!ladder.share.empty()) diagnosis.summary += ' ' + ladder.share;
    if (diagnosis.verdict == Verdict::healthy) return diagnosis.command.clear();
    if (diagnosis.command.empty() || diagnosis.command.starts_with("wiregap bench"))
        diagnosis.command = ladder.check.empty() ? experiment : ladder.check;
}

}  // namespace

void explain(Record& record, const Stated& stated) {
    const auto& [link_rate, nodes, nics] = stated;
    record.ruled_out.clear();
    record.unknown.clear();
    if (record.diagnosis && record.diagnosis->plan) {
        if (link_rate || nodes || nics)
            record.notes.emplace_back(
                "This ladder was measured, so what is stated now changes nothing in it.");
        if (Diagnosis& diagnosis = *record.diagnosis; diagnosis.verdict == Verdict::healthy) {
            doubt_health(diagnosis, record);
            if (diagnosis.verdict != Verdict::healthy && diagnosis.remedy.empty())
                diagnosis.remedy = "Run the diagnosis again, which names any stalls.";
        }
        return apply_rules(record);
    }
    if (link_rate) record.cluster.link_rate = link_rate;
    if (link_rate) restate_ceilings(record);
    if (nodes) record.cluster.stated_nodes = nodes;
    if (nics) record.cluster.stated_nics = nics;
    complete_reports(record);

    const Report* subject = subject_of(record);
    TextLadder ladder = subject != nullptr ? build_text_ladder(record, *subject) : ladder_of_a_bench(record);
    const std::vector<Finding> from_steps = read_ladder(ladder.diagnosis);
    for (Report& report : record.reports)
        for (Row& row : report.rows)
            row.ceiling = &report == subject && ladder.doubt.empty() && report.workload != "moe"
                              ? ladder.diagnosis.possible
                              : std::nullopt;
    record.findings.clear();
    record.diagnosis = ladder.diagnosis;
    apply_rules(record);
    for (const Finding& finding : from_steps)
        if (std::ranges::count(record.findings, finding.rule, &Finding::rule) == 0)
            record.findings.push_back(finding);

    std::string experiment = subject != nullptr ? experiment_for(record, *subject)
                                                : "mpirun -n 2 --map-by node wiregap diagnose write";
    if (subject == nullptr && !record.findings.empty() && !record.findings[0].command.empty())
        experiment = record.findings[0].command;
    if (subject == nullptr && nodes_of(record) == 1U) experiment = "sudo wiregap topo";
    if (subject != nullptr && uses_gpus(*subject) && ladder.doubt.empty() &&
        ladder.diagnosis.verdict == Verdict::healthy)
        acquit(record, *subject);
    if (subject == nullptr && !record.measurements.empty()) doubt_health(*record.diagnosis, record);
    reach_verdict(record, ladder, experiment);
}

}  // namespace wiregap
