#include "diagnosis/rules/rule.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "workload/session.hpp"

namespace wiregap {

extern const Rule logical_vs_wire_bandwidth, small_messages, vm_or_wrong_topology, acs_redirect,
    roce_loss_or_congestion, tcp_retransmits, socket_fallback, path_collision, roce_gid_wrong,
    ucx_software_emulation, gdr_off, nic_gpu_distance, version_regression, not_one_job, ranks_share_one_nic,
    relaxed_ordering, unit_or_ceiling_confusion, cpu_binding_numa, mixed_or_mismatched_nics,
    gpu_p2p_unavailable, no_warmup, timing_artefact, rank_skew, pcie_link_limit, too_few_nics,
    unreachable_paths, slow_node_or_link, gds_compat_mode, memlock_limit, mtu, shm_too_small,
    stale_env_overrides, algorithm_extra_bytes, chunk_size, iommu_translation, p2p_through_cpu,
    registration_in_loop, shallow_queue, ibgda_not_enabled, unlike_baseline, event_driven_completion,
    link_rate_low, cpu_governor, numa_balancing, hot_experts, pageable_host_memory, page_cache, above_ceiling,
    counters_disagree, shared_bottleneck, rank_lost, wrong_data, stalled_traffic;

std::span<const Rule* const> all_rules() {
    static constexpr std::array rules{&logical_vs_wire_bandwidth,
                                      &small_messages,
                                      &vm_or_wrong_topology,
                                      &acs_redirect,
                                      &roce_loss_or_congestion,
                                      &tcp_retransmits,
                                      &socket_fallback,
                                      &path_collision,
                                      &roce_gid_wrong,
                                      &ucx_software_emulation,
                                      &gdr_off,
                                      &nic_gpu_distance,
                                      &version_regression,
                                      &not_one_job,
                                      &ranks_share_one_nic,
                                      &relaxed_ordering,
                                      &unit_or_ceiling_confusion,
                                      &cpu_binding_numa,
                                      &mixed_or_mismatched_nics,
                                      &gpu_p2p_unavailable,
                                      &no_warmup,
                                      &timing_artefact,
                                      &rank_skew,
                                      &pcie_link_limit,
                                      &too_few_nics,
                                      &unreachable_paths,
                                      &slow_node_or_link,
                                      &stalled_traffic,
                                      &gds_compat_mode,
                                      &memlock_limit,
                                      &mtu,
                                      &shm_too_small,
                                      &stale_env_overrides,
                                      &algorithm_extra_bytes,
                                      &chunk_size,
                                      &iommu_translation,
                                      &p2p_through_cpu,
                                      &registration_in_loop,
                                      &shallow_queue,
                                      &ibgda_not_enabled,
                                      &unlike_baseline,
                                      &event_driven_completion,
                                      &link_rate_low,
                                      &cpu_governor,
                                      &numa_balancing,
                                      &hot_experts,
                                      &pageable_host_memory,
                                      &page_cache,
                                      &above_ceiling,
                                      &counters_disagree,
                                      &shared_bottleneck,
                                      &rank_lost,
                                      &wrong_data};
    return rules;
}

const Rule* find_rule(std::string_view id) {
    const auto found = std::ranges::find(all_rules(), id, &Rule::id);
    return found == all_rules().end() ? nullptr : *found;
}

Ruling ruling_of(const Rule& rule, const Record& record) {
    const auto check = record.cluster.ranks.empty() ? rule.of_a_text : rule.of_a_run;
    Ruling ruling = check != nullptr ? check(record) : Unknown{};
    if (auto* finding = std::get_if<Finding>(&ruling)) {
        finding->rule = rule.id;
        finding->layer = rule.layer;
        if (finding->remedy.empty()) finding->remedy = rule.fix;
    }
    return ruling;
}

void apply_rules(Record& record) {
    std::vector<std::string> unused;
    std::vector<std::string>& cleared = record.diagnosis ? record.diagnosis->cleared : unused;
    const bool was_measured = record.diagnosis && record.diagnosis->plan;
    for (const Rule* rule : all_rules()) {
        const std::string id(rule->id);
        if (std::ranges::count(record.findings, id, &Finding::rule) != 0) continue;
        Ruling ruling = ruling_of(*rule, record);
        if (auto* finding = std::get_if<Finding>(&ruling)) {
            // No experiment can make up for a run that was not the job it was meant to be.
            if (was_measured && id != "not-one-job") finding->severity = Severity::note;
            std::erase(cleared, id);
            record.findings.push_back(std::move(*finding));
        } else if (const auto* clear = std::get_if<Clear>(&ruling)) {
            const bool has_a_step =
                record.diagnosis && std::ranges::count(record.diagnosis->steps, id, &Step::cause) != 0;
            if (!has_a_step && std::ranges::count(cleared, id) == 0) cleared.push_back(id);
            if (!clear->why.empty()) record.ruled_out.push_back({id, clear->why});
        } else if (const std::string& needs = std::get<Unknown>(ruling).needs; !needs.empty()) {
            record.unknown.push_back({id, needs});
        }
    }
}

Ruling worse_of(Ruling a, Ruling b) {
    const auto weight = [](const Ruling& ruling) {
        if (const auto* finding = std::get_if<Finding>(&ruling))
            return finding->severity == Severity::problem ? 5 : 4;
        if (const auto* clear = std::get_if<Clear>(&ruling)) return clear->why.empty() ? 1 : 2;
        return std::get<Unknown>(ruling).needs.empty() ? 0 : 3;
    };
    return weight(b) > weight(a) ? std::move(b) : std::move(a);
}

Ruling over_hosts(const Record& record, Ruling (*check)(const Record&, const Host&), Unknown if_none) {
    const std::vector<Host>& hosts = record.cluster.hosts;
    if (hosts.empty()) return if_none;
    Ruling worst = Unknown{};
    for (const Host& host : hosts) {
        Ruling ruling = check(record, host);
        if (auto* finding = std::get_if<Finding>(&ruling); finding != nullptr && hosts.size() > 1)
            finding->evidence.insert(0, "On " + name_of(record.cluster, host) + ": ");
        worst = worse_of(std::move(worst), std::move(ruling));
    }
    return worst;
}

const Measurement* that_took(const Record& record, DataPath path) {
    const auto found = std::ranges::find_if(record.measurements,
                                            [&](const Measurement& m) { return m.paths.contains(path); });
    return found == record.measurements.end() ? nullptr : &*found;
}

std::vector<EdgeInUse> paths_in_use(const Record& record) {
    const std::vector<std::string> devices = record.cluster.devices();
    std::map<Edge, ByteRate> fastest;
    for (const Measurement& measurement : record.measurements) {
        if (measurement.plan.devices != devices || measurement.samples.empty()) continue;
        for (const Transfer& transfer : traffic_of(measurement.plan)) {
            if (transfer.rail != 0) continue;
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
