
#include <algorithm>

#include "render/document/sections.hpp"

namespace wiregap::document {

Plot plot_by_size(std::vector<Plot::Series> series) {
    Interval sizes{std::numeric_limits<double>::max(), 0};
    double fastest = 0;
    for (Plot::Series& one : series) {
        std::ranges::stable_sort(one.points, {}, &Plot::Point::x);
        for (const Plot::Point& point : one.points) {
            sizes = {std::min(sizes.low, point.x), std::max(sizes.high, point.x)};
            fastest = std::max(fastest, point.y);
        }
    }
    return {size_axis(sizes.low, sizes.high), rate_axis(fastest), std::move(series)};
}

// A saved record keeps these quantiles and no more, so a histogram would be an invention.
Bars::Line line_of_times(std::string label, const std::function<double(double)>& seconds_at, bool has_p99) {
    const auto at = [&](double share) { return text(Seconds{seconds_at(share)}); };
    Bars::Line line{.label = std::move(label),
                    .figure = at(0.5),
                    .remark = "min " + at(0),
                    .spans = {{seconds_at(0), seconds_at(1), Tone::muted, Bars::Shape::whisker}},
                    .dots = {{seconds_at(0.5), Tone::accent}}};
    if (has_p99) {
        line.remark += ", p99 " + at(0.99);
        line.spans.push_back({seconds_at(0.5), seconds_at(0.99), Tone::plain});
    }
    line.remark += ", max " + at(1);
    return line;
}

Bars spread_of_times(std::vector<Bars::Line> lines) {
    Interval times{std::numeric_limits<double>::max(), 0};
    for (const Bars::Line& line : lines)
        times = {std::min(times.low, line.spans.at(0).from), std::max(times.high, line.spans.at(0).to)};
    return {{"", "times of", "p50", "spread"}, latency_axis(times.low, times.high), std::move(lines)};
}

}  // namespace wiregap::document
