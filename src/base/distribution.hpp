#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace wiregap {

// Any number of positive values in a few kilobytes. The extremes are exact, and quantiles within 0.4%.
struct Distribution {
    // A bucket is a double's exponent and the first seven bits of its mantissa.
    static constexpr unsigned dropped_bits = 45;

    void add(double value) {
        min = std::min(min, value);
        max = std::max(max, value);
        ++count;
        ++bucket(bucket_of(value));
    }
    // One that has these quantiles, which is all that a saved record keeps.
    static Distribution with(std::uint64_t count, std::span<const std::pair<double, double>> values_by_share);
    void merge(const Distribution& other);
    // The smallest value that this share of all values does not exceed. There must be one.
    double quantile(double share) const;

    std::uint64_t count = 0;
    double min = std::numeric_limits<double>::max();
    double max = 0;
    std::uint64_t first_bucket = 0;
    std::vector<std::uint64_t> buckets{};

private:
    static std::uint64_t bucket_of(double value) {
        return std::bit_cast<std::uint64_t>(std::max(value, 1e-12)) >> dropped_bits;
    }
    std::uint64_t& bucket(std::uint64_t number) {
        if (number - first_bucket >= buckets.size()) widen_to(number);
        return buckets[number - first_bucket];
    }
    void widen_to(std::uint64_t number);
};

}  // namespace wiregap
