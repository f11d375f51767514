#include "diagnosis/rules/rule.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "workload/session.hpp"

namespace wiregap {
namespace {

constexpr std::array rules{
    Rule{"roce-loss-or-congestion", check_loss}, Rule{"ranks-share-one-nic", check_shared_port},
    Rule{"pcie-link-limit", check_pcie},         Rule{"mtu", check_mtu},
    Rule{"link-rate-low", check_link_rate},      Rule{"ucx-software-emulation", check_emulation},
    Rule{"above-ceiling", check_above_ceiling},  Rule{"counters-disagree", check_counters_agree},
    Rule{"cpu-binding-numa", check_binding},     Rule{"rank-skew", check_skew},
    Rule{"not-one-job", check_one_job},
};

}  // namespace

void apply_rules(Record& record) {
    for (const Rule& rule : rules) {
        if (std::ranges::count(record.findings, rule.id, &Finding::rule) != 0) continue;
        Ruling ruling = rule.check(record);
        if (auto* finding = std::get_if<Finding>(&ruling)) {
            finding->rule = rule.id;
            if (record.diagnosis) {
                // No experiment can make up for a run that was not the job it was meant to be.
                if (rule.id != "not-one-job") finding->severity = Severity::note;
                std::erase(record.diagnosis->cleared, rule.id);
            }
            record.findings.push_back(std::move(*finding));
        } else if (std::holds_alternative<Clear>(ruling) && record.diagnosis) {
            Diagnosis& diagnosis = *record.diagnosis;
            if (std::ranges::count(diagnosis.steps, rule.id, &Step::cause) +
                    std::ranges::count(diagnosis.cleared, rule.id) ==
                0)
                diagnosis.cleared.emplace_back(rule.id);
        }
    }
}

std::vector<EdgeInUse> paths_in_use(const Record& record) {
    const std::vector<std::string> devices = record.cluster.devices();
    std::map<Edge, ByteRate> fastest;
    for (const Measurement& measurement : record.measurements) {
        if (measurement.plan.devices != devices || measurement.samples.empty()) continue;
        for (const Transfer& transfer : traffic_of(measurement.plan)) {
            const ByteRate rate = measurement.rate() * (transfer.bytes / logical_bytes(measurement.plan));
            fastest[transfer.edge] = std::max(fastest[transfer.edge], rate);
        }
    }
    std::vector<EdgeInUse> paths;
    paths.reserve(fastest.size());
    for (const auto& [edge, rate] : fastest)
        paths.push_back({edge, path_of(record.cluster, devices, edge), rate});
    return paths;
}

Finding finding_from(const Step& step, Severity severity, Edge edge) {
    return {step.cause, step.layer, severity, {edge.from, edge.to}, step.evidence, step.remedy};
}

}  // namespace wiregap
