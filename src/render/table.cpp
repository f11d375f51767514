#include <fmt/core.h>

#include "render/terminal.hpp"

namespace wiregap {
namespace {

constexpr auto row_format = "{:>9} {:>10} {:>10} {:>7} {:>10} {:>10} {:>5} {:>8} {:>8} {:>8} {:>8} {:>8}\n";

std::string interval(const Measurement& measurement) {
    const auto rates = measurement.rate_interval();
    if (!rates) return "-";
    const double rate = measurement.rate().bytes_per_s;
    return fmt::format("±{:.1f}%", 100 * std::max(rate - rates->low, rates->high - rate) / rate);
}

}  // namespace

std::string render_table_head(const Record& record, const Measurement& first, Style style) {
    const Plan& plan = first.plan;
    const bool pairs = is_point_to_point(plan.workload);
    std::string title = fmt::format("{}, {}", name(plan.workload), describe_placement(record.cluster));
    if (plan.workload == Workload::allreduce) title += fmt::format(", {}", name(plan.algorithm));
    if (plan.pairs.size() > 1) title += fmt::format(", {} pairs together", plan.pairs.size());
    const std::string legend =
        fmt::format("The rate is the median of the repeats, with its 95% interval. Times are of one {}.\n{}",
                    pairs ? "request, from post to completion" : "iteration, on its slowest rank",
                    first.ceiling ? "" : "This path has no believable rating, so there is no ceiling.\n");
    return style.bold(title) + '\n' + style.dim(legend) + '\n' +
           style.bold(fmt::format(row_format, "size", "count", pairs ? "rate" : "algbw", "95%",
                                  pairs ? "in bits" : "busbw", "ceiling", "share", "min", "p50", "p99", "max",
                                  "warm-up"));
}

std::string render_table_row(const Measurement& m) {
    const std::string second_rate =
        is_point_to_point(m.plan.workload) ? text(in_bits(m.rate())) : text(m.rate() * m.bus_factor);
    return fmt::format(row_format, text(m.plan.size), m.total().operations, text(m.rate()), interval(m),
                       second_rate, m.ceiling ? text(*m.ceiling) : "-",
                       m.ceiling ? fmt::format("{:.0f}%", 100 * (m.rate() / *m.ceiling)) : "-",
                       text(m.operation_time(0)), text(m.operation_time(0.5)), text(m.operation_time(0.99)),
                       text(m.operation_time(1)), m.warmup.operations == 0 ? "-" : text(m.warmup.wall));
}

}  // namespace wiregap
