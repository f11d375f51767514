// rank-skew: much of a collective's time is spent waiting for one rank, and says nothing of the link.
//
// That rank enters late, or is kept off its core while the others poll. Ranks that are late in turn are no
// finding, nor are waits as short as a message's latency. Where ranks outnumber cores they must wait for each
// other, and so must they in an algorithm that leaves some ranks for last.

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "diagnosis/rules/rule.hpp"
#include "model/collectives.hpp"
#include "run/pinning.hpp"

namespace wiregap {
namespace {

Finding late(const Measurement& measurement, const RankTime& time, const std::string& evidence) {
    const auto rank = static_cast<unsigned>(&time - measurement.rank_times.data());
    return {.rule = {},
            .layer = Layer::accounting,
            .ranks = {rank},
            .evidence = fmt::format("In {} of {}, rank {} {}.", name(measurement.plan.workload),
                                    text(measurement.plan.size), rank, evidence),
            .remedy = "See what else runs on that rank's core, and whether its link or its core is slower.",
            .command = measurement.command};
}

std::optional<Finding> enters_late(const Measurement& m) {
    const Plan& plan = m.plan;
    const bool is_even = plan.algorithm == Algorithm::ring || plan.algorithm == Algorithm::pairwise ||
                         (plan.algorithm != Algorithm::two_level && std::has_single_bit(plan.ranks()));
    RankTime all;
    for (const RankTime& time : m.rank_times) all.add(time);
    const RankTime& last = *std::ranges::max_element(m.rank_times, {}, &RankTime::caused);
    const Seconds waited = m.per_iteration(last.caused);
    const Seconds whole = m.per_iteration(all.inside - last.inside) / (plan.ranks() - 1);
    if (!is_even || last.caused < 0.75 * all.caused || waited < 0.25 * whole || waited < Seconds{20e-6})
        return std::nullopt;
    return late(
        m, last,
        fmt::format("enters late: the others wait for it for {} of their {}", text(waited), text(whole)));
}

std::optional<Finding> is_kept_waiting(const Measurement& m) {
    std::vector<double> shares;
    for (const RankTime& time : m.rank_times) shares.push_back(time.running / m.total().wall);
    std::ranges::sort(shares);
    if (m.plan.settings.completion != Completion::poll || shares[0] > 0.7 || shares[shares.size() / 2] < 0.9)
        return std::nullopt;
    return late(m, *std::ranges::min_element(m.rank_times, {}, &RankTime::running),
                fmt::format("had a core for only {:.0f}% of the time, and the others waited for it",
                            100 * shares[0]));
}

}  // namespace

Ruling check_skew(const Record& record) {
    Ruling ruling = Unknown{};
    for (const Measurement& m : record.measurements) {
        if (!holds_all_ranks(m.plan.workload) || m.rank_times.size() < 2 || m.timings.seconds.count < 20 ||
            !crowded_ranks(m.plan, record.cluster).empty())
            continue;
        if (const auto finding = enters_late(m)) return *finding;
        if (const auto finding = is_kept_waiting(m)) return *finding;
        ruling = Clear{};
    }
    return ruling;
}

}  // namespace wiregap
