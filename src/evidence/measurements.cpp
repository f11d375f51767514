#include "evidence/measurements.hpp"

#include <algorithm>

#include "model/thresholds.hpp"
#include "workload/session.hpp"

namespace wiregap {

static const Measurement* first_measurement(const Record& record, auto is_wanted) {
    const auto found = std::ranges::find_if(
        record.measurements, [&](const Measurement& m) { return !m.samples.empty() && is_wanted(m); });
    return found == record.measurements.end() ? nullptr : &*found;
}

const Measurement* find_measurement(const Record& record, const Plan& plan) {
    return first_measurement(record, [&](const Measurement& m) { return m.plan == plan; });
}

const Measurement* find_measurement(const Record& record, RungKind kind) {
    const Plan* plan = record.experiments ? record.experiments->plan_of(kind) : nullptr;
    return plan == nullptr ? nullptr : find_measurement(record, *plan);
}

const Measurement* fastest_measurement(const Record& record) {
    const Measurement* best = nullptr;
    for (const Measurement& m : record.measurements)
        if (!m.samples.empty() && (best == nullptr || m.rate() > best->rate())) best = &m;
    return best;
}

const Measurement* that_took(const Record& record, DataPath path) {
    return first_measurement(record, [&](const Measurement& m) { return m.paths.contains(path); });
}

const Plan* diagnosed_plan(const Record& record) {
    if (record.experiments) return &record.experiments->rungs.back().plan;
    // A record of the first release has its ladder, but not the experiments behind it.
    return record.diagnosis && record.diagnosis->plan ? &*record.diagnosis->plan : nullptr;
}

const Plan* plan_on_nccl(const Record& record) {
    const auto is_one = [](const Plan& plan) {
        return library_of(plan.library).chooses_its_path && plan.groups.empty();
    };
    if (const Plan* diagnosed = diagnosed_plan(record)) return is_one(*diagnosed) ? diagnosed : nullptr;
    const auto found = std::ranges::find_if(record.measurements, is_one, &Measurement::plan);
    return found == record.measurements.end() ? nullptr : &found->plan;
}

std::optional<Interval> ratio_interval(const Measurement& above, const Measurement& below) {
    // A rung that joined late has only the last rounds.
    const std::vector<double> upper = above.rates();
    const std::vector<double> lower = below.rates();
    std::vector<double> ratios;
    for (std::size_t back = 1; back <= std::min(upper.size(), lower.size()); ++back)
        ratios.push_back(upper[upper.size() - back] / lower[lower.size() - back]);
    return factor_interval(ratios);
}

bool is_surely_faster(const Measurement* above, const Measurement& below) {
    return above != nullptr && ratio_interval(*above, below).value_or(Interval{}).low > counting_factor;
}

std::string describe_streams(const Plan& plan) {
    return (plan.disk ? "" : counted(streams_of(plan), "connection") + " on ") +
           counted(plan.settings.threads, "thread");
}

bool falls_short(const Measurement& m) {
    return m.ceiling && !m.samples.empty() && *m.ceiling / m.rate() > counting_factor;
}

const Measurement* uneven_workload(const Record& record) {
    const Plan* workload = diagnosed_plan(record);
    return first_measurement(record, [&](const Measurement& m) {
        return (workload == nullptr || *workload == m.plan) && hidden_factor(m) > counting_factor;
    });
}

std::vector<PairInUse> pairs_in_use(const Record& record) {
    const std::vector<std::string> devices = record.cluster.devices();
    std::map<Edge, ByteRate> fastest;
    for (const Measurement& m : record.measurements) {
        if (m.plan.devices != devices || m.samples.empty()) continue;
        const ByteRate rate = m.rate();
        const Bytes bytes = logical_bytes(m.plan);
        for (const Transfer& transfer : traffic_of(m.plan))
            if (transfer.rail == 0) {
                ByteRate& best = fastest[transfer.edge];
                best = std::max(best, rate * (transfer.bytes / bytes));
            }
    }
    std::vector<PairInUse> pairs;
    pairs.reserve(fastest.size());
    for (const auto& [pair, rate] : fastest)
        pairs.push_back({pair, path_of(record.cluster, devices, pair), rate});
    return pairs;
}

}  // namespace wiregap
