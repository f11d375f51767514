#include "model/distribution.hpp"

#include <cmath>

namespace wiregap {

void Distribution::merge(const Distribution& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    count += other.count;
    for (std::size_t i = 0; i < other.buckets.size(); ++i) bucket(other.first_bucket + i) += other.buckets[i];
}

double Distribution::quantile(double share) const {
    const auto place = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(count) - 1e-6));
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
