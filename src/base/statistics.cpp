#include "base/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/units.hpp"

namespace wiregap {
namespace {

// How many values can be dropped at each end: the largest k with P(Binomial(n, 1/2) <= k) <= 2.5%.
std::size_t droppable(std::size_t n) {
    double log_term = -real(n) * std::log(2.0);
    double tail = std::exp(log_term);
    for (std::size_t k = 0;; ++k) {
        log_term += std::log(real(n - k) / real(k + 1));
        tail += std::exp(log_term);
        if (tail > 0.025) return k;
    }
}

// Of the geometric mean.
Interval students_interval(const std::vector<double>& values, double critical) {
    const double n = real(values.size());
    double mean = 0;
    for (const double value : values) mean += std::log(value) / n;
    double variance = 0;
    for (const double value : values) variance += std::pow(std::log(value) - mean, 2) / (n - 1);
    const double half = critical * std::sqrt(variance / n);
    return {std::exp(mean - half), std::exp(mean + half)};
}

}  // namespace

double quantile(std::vector<double> values, double share) {
    std::ranges::sort(values);
    const double position = share * real(values.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    return std::lerp(values.at(below), values.at(std::min(below + 1, values.size() - 1)),
                     position - real(below));
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

std::optional<Interval> median_interval(std::vector<double> values) {
    if (values.size() < 2) return std::nullopt;
    constexpr std::array critical{12.706, 4.303, 3.182, 2.776};
    if (values.size() < 6) return students_interval(values, critical.at(values.size() - 2));
    std::ranges::sort(values);
    const std::size_t k = droppable(values.size());
    return Interval{values[k], values[values.size() - 1 - k]};
}

std::optional<Interval> factor_interval(const std::vector<double>& factors) {
    auto interval = median_interval(factors);
    if (!interval || factors.size() < 6) return interval;
    // Within 0.5% of Student's value for 99%, from five degrees of freedom on.
    const double critical = 2.576 + 4.917 / (real(factors.size() - 1) - 1.62);
    interval->low = std::clamp(students_interval(factors, critical).low, interval->low, median(factors));
    return interval;
}

double robust_spread(const std::vector<double>& values) {
    return (quantile(values, 0.75) - quantile(values, 0.25)) / 1.349;
}

double normal_bound(double chance) {
    double low = 0, high = 40;
    while (high - low > 1e-9) {
        const double middle = std::midpoint(low, high);
        (std::erfc(middle / std::numbers::sqrt2) / 2 > chance ? low : high) = middle;
    }
    return high;
}

}  // namespace wiregap
