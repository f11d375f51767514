#include "analysis/steps.hpp"
#include "analysis/verdict.hpp"
#include "plan/pinning.hpp"

namespace wiregap {
namespace {

// Ranks that have a core each and still wait for it share it with something else.
std::optional<Doubt> doubt_about_cores(const Record& record) {
    if (std::ranges::any_of(record.measurements,
                            [](const Measurement& m) { return m.ceiling && !is_in_times(m.plan.workload); }))
        return std::nullopt;
    for (const Measurement& m : record.measurements) {
        if (m.samples.empty() || m.plan.library || m.plan.transport == record.cluster.library ||
            m.off_core_share() < threshold::contended_core || !crowded_ranks(m.plan, record.cluster).empty())
            continue;
        return Doubt{
            fmt::format("The CPU may have set the rate, which can hide a fault: {} waited for its core "
                        "for {:.0f}% of the time, and the path has no ceiling to hold the rate to.",
                        describe_rank(record.cluster, m.samples.back().off_core_rank),
                        100 * m.off_core_share()),
            causes::idle_cores_remedy};
    }
    return std::nullopt;
}

}  // namespace

std::optional<Doubt> doubt_about_traffic(const Record& record, const Diagnosis& diagnosis) {
    if (record.measurements.empty()) return std::nullopt;
    if (const RunStalls stalls = stalls_of(record);
        stalls.of_path.is_costly() || stalls.of_path.is_proven() || !stalls.link_downs.empty())
        return Doubt{causes::path_stalls_step(record.cluster, stalls).evidence};
    if (const Measurement* m = uneven_workload(record))
        return Doubt{fmt::format("{} The median is {}, but {} {}.", describe_slow_repeats(*m),
                                 diagnosis.figure(m->rate()),
                                 diagnosis.is_in_times() ? "the mean is" : "all bytes over all time are",
                                 diagnosis.figure(m->total().rate()))};
    if (diagnosis.verdict != Verdict::healthy) return std::nullopt;
    if (record.error) return Doubt{"No loss was seen, but the run did not come to its end.", "Run it again."};

    Seconds traffic{};
    for (const Measurement& m : record.measurements)
        if (m.plan.workload != Workload::sum) traffic += m.total().wall;
    if (traffic >= threshold::least_traffic) return doubt_about_cores(record);
    return Doubt{
        fmt::format("No loss was seen, but only {} of traffic was timed. A link that stalls now and then "
                    "needs {} to show it.",
                    text(traffic), text(threshold::least_traffic))};
}

std::optional<Doubt> doubt_about_file(const Record& record) {
    const Plan* workload = diagnosed_plan(record);
    if (workload == nullptr || !workload->disk || record.measurements.empty()) return std::nullopt;
    const Plan& tuned = record.measurements.front().plan;
    for (const Rank& rank : record.cluster.ranks)
        if (rank.storage && (rank.storage->is_in_memory ||
                             (rank.storage->has_holes && tuned.workload == Workload::disk_read)))
            return Doubt{"The file is in memory or has holes, so no drive was measured.",
                         "Give a --file on the drive that does not exist yet."};
    if (tuned.span < tuned.size * threshold::fewest_blocks * tuned.ranks() * tuned.settings.threads)
        return Doubt{"The file has too few blocks to try a deep queue.", "Give a larger file."};
    return std::nullopt;
}

std::optional<std::string> what_has_no_rating(const Record& record, const Diagnosis& diagnosis) {
    if (!diagnosis.plan || record.measurements.empty()) return std::nullopt;
    if (diagnosis.is_in_times())
        return "No ceiling is known for the path's own latency; diagnose write tests the link.";
    if (is_disk(diagnosis.plan->workload))
        return "No ceiling is known for the drive, so hold the first rung to its data sheet.";
    if (diagnosis.reference_label == unrated_copy) return "No ceiling is known for the copy itself.";
    if (diagnosis.reference_label == unrated_nccl && diagnosis.expected)
        return "It is faster than its links alone allow, as it can be where the network's switches sum.";
    if (diagnosis.reference_label == unrated_nccl)
        return "No ceiling is known for NCCL's path here, so its rate was not judged; for a link with no "
               "rating, give --link-rate.";
    if (library_of(diagnosis.plan->library).chooses_its_path) return std::nullopt;

    const Measurement& first = record.measurements.front();
    if (first.plan.pairs.empty() || first.plan.gpu) return std::nullopt;
    const Path path = path_of(record.cluster, first.plan.devices, first.plan.pairs.front());
    if (path.rating) return std::nullopt;
    return path.leaves_device
               ? "No ceiling is known for this link, so its rate was not judged; give --link-rate."
               : "No ceiling is known: the traffic crosses no link, and the CPU sets its rate.";
}

}  // namespace wiregap
