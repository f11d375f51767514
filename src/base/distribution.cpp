#include "base/distribution.hpp"

#include <cmath>

namespace wiregap {
namespace {

std::uint64_t place_of(double share, std::uint64_t count) {
    return static_cast<std::uint64_t>(std::max(std::ceil(share * static_cast<double>(count) - 1e-6), 0.0));
}

}  // namespace

void Distribution::merge(const Distribution& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    count += other.count;
    for (std::size_t i = 0; i < other.buckets.size(); ++i) bucket(other.first_bucket + i) += other.buckets[i];
}

Distribution Distribution::with(std::uint64_t count,
                                std::span<const std::pair<double, double>> values_by_share) {
    Distribution made;
    for (const auto& [share, value] : values_by_share) {
        const std::uint64_t place = std::clamp<std::uint64_t>(place_of(share, count), 1, count);
        if (place <= made.count) continue;
        made.add(std::clamp(value, 0.0, 1e15));
        made.bucket(bucket_of(std::min(value, 1e15))) += place - made.count;
        made.count = place;
    }
    return made;
}

double Distribution::quantile(double share) const {
    const std::uint64_t place = place_of(share, count);
    if (place <= 1) return min;
    if (place >= count) return max;
    std::uint64_t number = first_bucket;
    for (std::uint64_t seen = buckets.at(0); seen < place;) seen += buckets.at(++number - first_bucket);
    return std::clamp(std::bit_cast<double>((2 * number + 1) << (dropped_bits - 1)), min, max);
}

void Distribution::widen_to(std::uint64_t number) {
    if (buckets.empty()) first_bucket = number;
    if (number >= first_bucket) return buckets.resize(number - first_bucket + 1);
    buckets.insert(buckets.begin(), first_bucket - number, 0);
    first_bucket = number;
}

}  // namespace wiregap
