#include "render/document/axis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace wiregap::document {
namespace {

struct AxisUnit {
    double size;
    std::string name;
};

// Other tools print zeros, and a damaged record may hold anything.
double drawable(double value) { return value > 1e-12 ? std::min(value, 1e18) : 1e-12; }

AxisUnit time_unit(double seconds) {
    AxisUnit unit{1e-9, "ns"};
    for (const char* name : {"us", "ms", "s"})
        if (seconds >= unit.size * 999.9) unit = {unit.size * 1000, name};
    return unit;
}

std::string in_unit(double value, const AxisUnit& unit) {
    return value == 0 ? "0" : fmt::format("{:g} {}", value / unit.size, unit.name);
}

Axis linear_axis(double most, const AxisUnit& unit) {
    const double units = drawable(most) / unit.size;
    const double decade = std::pow(10, std::floor(std::log10(units / 4)));
    double step = 0;
    for (const double round : {10.0, 5.0, 2.5, 2.0, 1.0})
        if (step == 0 || 4 * round * decade >= units) step = round * decade * unit.size;
    Axis axis;
    for (int i = 0; axis.ticks.empty() || axis.high < drawable(most) * (1 - 1e-9); ++i) {
        axis.high = i * step;
        axis.ticks.push_back({axis.high, in_unit(axis.high, unit)});
    }
    return axis;
}

// From one power of `base` to a higher one, in at most four strides.
Axis power_axis(double base, double least, double most, auto label) {
    const auto power = [&](double value) { return std::log2(drawable(value)) / std::log2(base); };
    const int first = static_cast<int>(std::floor(power(least) + 1e-9));
    const int needed = std::max(static_cast<int>(std::ceil(power(most) - 1e-9)) - first, 1);
    const int stride = (needed + 3) / 4;
    const int last = first + (needed + stride - 1) / stride * stride;
    Axis axis{std::pow(base, first), std::pow(base, last), true};
    for (int at = first; at <= last; at += stride)
        axis.ticks.push_back({std::pow(base, at), label(std::pow(base, at))});
    return axis;
}

}  // namespace

double Axis::place(double value) const {
    const double share = is_logarithmic ? std::log(drawable(value) / low) / std::log(high / low)
                                        : (value - low) / (high - low);
    return share > 0 ? std::min(share, 1.0) : 0;
}

Axis rate_axis(double most_bytes_per_s) {
    const RateUnit unit = unit_for({most_bytes_per_s});
    return linear_axis(most_bytes_per_s, {unit.bytes_per_s, unit.name});
}

Axis time_axis(double most_seconds) { return linear_axis(most_seconds, time_unit(most_seconds)); }

Axis bytes_axis(double most_bytes) {
    AxisUnit unit{1, "B"};
    for (const char* name : {"KiB", "MiB", "GiB", "TiB"})
        if (most_bytes >= unit.size * 1024) unit = {unit.size * 1024, name};
    return linear_axis(most_bytes, unit);
}

Axis latency_axis(double least_seconds, double most_seconds) {
    return power_axis(10, least_seconds, most_seconds,
                      [](double seconds) { return in_unit(seconds, time_unit(seconds)); });
}

Axis size_axis(double least_bytes, double most_bytes) {
    return power_axis(2, std::max(least_bytes, 1.0), most_bytes, [](double bytes) {
        return text(Bytes{static_cast<std::uint64_t>(std::min(bytes, 0x1p63))});
    });
}

Axis ratio_axis(double least, double most) {
    double edge = 10;
    for (const double round : {4.0, 2.0, 1.25})
        if (most <= round && least >= 1 / round) edge = round;
    Axis axis{1 / edge, edge, true};
    for (const double ratio : {1 / edge, 1.0, edge})
        axis.ticks.push_back({ratio, fmt::format("×{:g}", ratio)});
    return axis;
}

}  // namespace wiregap::document
