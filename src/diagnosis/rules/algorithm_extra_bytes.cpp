#include <fmt/core.h>

#include "diagnosis/evidence.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {

std::optional<Step> naive_ring(const Report& report) {
    const double ranks = report.ranks.value_or(0);
    if (report.setting("algo") != "naive-ring" || ranks < 3 || size_of(report) < 64_KiB) return std::nullopt;
    return Step{.layer = Layer::algorithm,
                .cause = "algorithm-extra-bytes",
                .label = "Gloo's plain ring",
                .evidence = fmt::format(
                    "allreduce_ring sends {:g} buffers a rank where {:.3g} are enough, a factor of {:.3g}.",
                    ranks - 1, 2 - 2 / ranks, ranks / 2),
                .remedy = std::string(find_rule("algorithm-extra-bytes")->fix),
                .factor = ranks / 2};
}

namespace {

Ruling algorithm_extra_bytes_in(const Record& record) {
    Ruling ruling = Unknown{};
    for (const Report& report : record.reports) {
        if (const auto step = naive_ring(report)) return problem(step->evidence);
        if (report.settings.contains("algo")) ruling = Clear{};
    }
    return ruling;
}

}  // namespace

extern const Rule algorithm_extra_bytes{
    .id = "algorithm-extra-bytes",
    .layer = Layer::algorithm,
    .title = "The algorithm sends more bytes than it needs to.",
    .signal =
        "Gloo's allreduce_ring passes the whole buffer in every round: n-1 buffers a rank, where 2(n-1)/n "
        "are enough.",
    .quiet = "With two ranks it sends nothing extra, and for tiny messages its fewer steps are worth more.",
    .fix = "Use a chunked ring: Gloo's allreduce_ring_chunked, or allreduce_halving_doubling.",
    .of_a_text = algorithm_extra_bytes_in,
    .most_loss = 2,
};

}  // namespace wiregap
