#pragma once

#include <optional>
#include <vector>

namespace wiregap {

struct Interval {
    double low = 0;
    double high = 0;
};

// Linear between the nearest ranks. `values` must not be empty.
double quantile(std::vector<double> values, double share);
double median(std::vector<double> values);

// The 95% confidence interval of the median of positive values. From six values on it is a pair of order
// statistics and assumes no distribution. Fewer cannot give that, and get Student's interval of their
// logarithms. One value gives none.
std::optional<Interval> median_interval(std::vector<double> values);
// The same for loss factors. A stall slows only some repeats, which the median would miss. So we also take a
// 99% interval for the geometric mean, and use the higher of the two lower bounds.
std::optional<Interval> factor_interval(const std::vector<double>& factors);

// The standard deviation of normal values that would have these quartiles.
double robust_spread(const std::vector<double>& values);

// The standard deviations above its mean that a normal value exceeds with this chance, of at most a half.
double normal_bound(double chance);

}  // namespace wiregap
