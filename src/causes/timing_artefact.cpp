#include <cmath>

#include "causes/cause.hpp"

namespace wiregap::causes {

static bool is_mean_over_shortest(const Row& row, const std::string& of) {
    const double rate =
        row.extra(of + "_mean_bytes").value_or(0) / row.extra(of + "_min_seconds").value_or(1);
    return std::abs(rate / row.extra(of + "_max_bytes_per_s").value_or(1) - 1) <
           threshold::visible_difference - 1;
}

static Result timing_artefact_in(const Record& record) {
    Result result = Unknown{};
    for (const Report& report : record.reports) {
        const ByteRate sustained = rate_of(report);
        if (report.source != "load-test" || sustained == ByteRate{}) continue;
        const Row& row = *report.best();
        const auto figure = [&](const std::string& key) {
            return ByteRate{row.extra(key + "_bytes_per_s").value_or(0)};
        };
        const std::string believe =
            fmt::format("The sustained rate, {}, is the one to believe.", text(in_bits(sustained)));
        if (figure("operation_mean") > sustained * threshold::impossible_operation &&
            figure("operation_mean") > in_bytes(threshold::beyond_any_link))
            return note(
                fmt::format("The {:.0f} Gb/s of each operation is an artefact, {:.0f} times what all of them "
                            "moved together: its clock stopped when the asynchronous call returned, before "
                            "the transfer completed. {}",
                            in_bits(figure("operation_mean")).bits_per_s / 1e9,
                            figure("operation_mean") / sustained, believe));
        std::vector<std::string> maxima;
        for (const std::string of : {"operation", "batch"})
            if (is_mean_over_shortest(row, of) && figure(of + "_max") > sustained * threshold::large_loss)
                maxima.push_back(fmt::format("{} for {} {}", text(in_bits(figure(of + "_max"))),
                                             of == "batch" ? "a" : "an", of));
        if (!maxima.empty())
            return note(
                fmt::format("The maxima ({}) are artefacts: each is the mean size over the shortest time, "
                            "and where sizes vary the shortest time is a smaller transfer's. {}",
                            fmt::join(maxima, ", "), believe));
        result = Clear{};
    }
    return result;
}

const Cause timing_artefact{
    .id = "timing-artefact",
    .layer = Layer::accounting,
    .commonness = 22,
    .title = "A figure comes from how it was timed, and no link carried it.",
    .signal =
        "In a load test, the mean operation is faster than all of them together can be, so its clock stopped "
        "before the transfer did. Or a maximum is the mean size over the shortest time, which was a smaller "
        "operation's.",
    .quiet = "The sustained rate, all bytes over the wall time, has neither fault.",
    .fix =
        "Time each operation to its completion, and divide its own bytes by "
        "that.",
    .check = timing_artefact_in,
};

}  // namespace wiregap::causes
