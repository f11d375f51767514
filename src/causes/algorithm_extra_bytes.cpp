#include "causes/steps.hpp"
#include "workload/collective/work.hpp"

namespace wiregap::causes {

std::optional<Step> naive_ring(const Report& report) {
    const double ranks = report.ranks.value_or(0);
    if (report.setting("algo") != "naive-ring" || ranks < 3 || size_of(report) < threshold::large_message)
        return std::nullopt;
    Step step = algorithm_extra_bytes.step(
        "Gloo's plain ring",
        fmt::format("allreduce_ring sends {:g} buffers a rank where {:.3g} are enough, a factor of {:.3g}.",
                    ranks - 1, 2 - 2 / ranks, ranks / 2));
    step.factor = ranks / 2;
    return step;
}

static Result algorithm_extra_bytes_in(const Record& record) {
    Result result = Unknown{};
    for (const Report& report : record.reports) {
        if (const auto step = naive_ring(report)) return problem(step->evidence);
        if (report.settings.contains("algo")) result = Clear{};
    }
    return result;
}

const Cause algorithm_extra_bytes{
    .id = "algorithm-extra-bytes",
    .layer = Layer::algorithm,
    .commonness = 34,
    .title = "The algorithm sends more bytes than it needs to.",
    .signal =
        "Gloo's allreduce_ring passes the whole buffer in every round: n-1 buffers a rank, where 2(n-1)/n "
        "are enough.",
    .quiet = "With two ranks it sends nothing extra, and for tiny messages its fewer steps are worth more.",
    .fix = "Use a chunked ring: Gloo's allreduce_ring_chunked, or allreduce_halving_doubling.",
    .check = algorithm_extra_bytes_in,
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::algorithm) return std::nullopt;
        const Plan &above = change.above, &below = change.below;
        const auto buffers = [](const Plan& plan) { return busiest_rank(work_of(plan).network) / plan.size; };
        const bool sends_more = buffers(below) > threshold::negligible_loss * buffers(above) &&
                                below.workload != Workload::barrier;
        std::string evidence =
            sends_more
                ? fmt::format("{} sends {:.3g} buffers a rank where {:.3g} are enough", name(below.algorithm),
                              buffers(below), buffers(above))
                : fmt::format("{} sends no more than {}", name(below.algorithm), name(above.algorithm));
        if (below.algorithm == Algorithm::naive_ring) {
            evidence +=
                fmt::format(", {} does not overlap the sums with the transfers", sends_more ? "and" : "but");
        } else if (!sends_more) {
            evidence += ", but takes other steps, with other waits and sums";
        }
        return algorithm_extra_bytes.step(std::string(name(below.algorithm)), evidence,
                                          above.algorithm == Algorithm::ring
                                              ? "Use a chunked ring."
                                              : fmt::format("Use {}.", name(above.algorithm)));
    },
    .most_loss = 2,
};

}  // namespace wiregap::causes
