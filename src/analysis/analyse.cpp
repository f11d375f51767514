#include "analysis/analyse.hpp"

#include <algorithm>

#include "analysis/failure.hpp"
#include "analysis/verdict.hpp"
#include "evidence/deepep.hpp"
#include "evidence/job.hpp"
#include "evidence/measurements.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

// Adds what follows from several reports together.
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

}  // namespace

void analyse(Record& record) {
    complete_reports(record);
    Ladder ladder = ladder_of(record);
    const Report* subject = subject_of(record);
    for (Report& report : record.reports)
        for (Row& row : report.rows)
            row.ceiling = &report == subject && ladder.is_sure() && report.workload != "moe"
                              ? ladder.diagnosis.possible
                              : std::nullopt;
    find_causes(record, ladder);
    record.diagnosis = verdict_of(record, std::move(ladder));
    diagnose_failure(record);
}

void add_findings(Record& record) {
    std::vector<Finding> findings = record.scan ? record.findings : std::vector<Finding>();
    const auto is_new = [own = findings](const Finding& finding) {
        return std::ranges::count(own, finding.rule, &Finding::rule) == 0;
    };
    analyse(record);
    std::ranges::copy_if(record.findings, std::back_inserter(findings), is_new);
    record.findings = std::move(findings);
    record.diagnosis.reset();
}

void add_stated(Record& record, const Stated& stated) {
    if (diagnosed_plan(record) != nullptr) {
        if (stated.link_rate || stated.nodes || stated.nics)
            record.notes.emplace_back(
                "This ladder was measured, so what is stated now changes nothing in it.");
        return;
    }
    Cluster& cluster = record.cluster;
    if (stated.nodes) cluster.stated_nodes = stated.nodes;
    if (stated.nics) cluster.stated_nics = stated.nics;
    if (!stated.link_rate) return;
    cluster.link_rate = stated.link_rate;
    for (Measurement& m : record.measurements) {
        if (!m.ports.empty()) m.ports = port_uses(cluster, m.plan, traffic_of(m.plan));
        if (m.plan.workload != Workload::barrier && !(m.route && m.route->strays))
            m.ceiling = ceiling_of(cluster, m.plan, traffic_of(m.plan));
    }
}

Progress progress_of(const Record& record) {
    Ladder ladder = ladder_of(record);
    // The checks are worth their time only if a step is open to them.
    if (std::ranges::any_of(ladder.diagnosis.steps,
                            [](const Step& step) { return step.parts != 0 && counts(step); })) {
        Record scratch = record;
        find_causes(scratch, ladder);
    }
    const Diagnosis diagnosis = verdict_of(record, ladder);
    const auto is_decided = [](const Step& step) {
        return step.layer == Layer::accounting || counts(step) || is_cleared(step);
    };
    // More rounds cannot mend a file that is no yardstick.
    const bool has_an_answer = diagnosis.verdict != Verdict::inconclusive || doubt_about_file(record);
    return {has_an_answer && std::ranges::all_of(diagnosis.steps, is_decided), ladder.wanted};
}

}  // namespace wiregap
