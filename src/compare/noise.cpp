#include "compare/noise.hpp"

#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"
#include "base/units.hpp"

namespace wiregap {

Noise noise_of(Pace pace, std::vector<double> samples) {
    for (double& sample : samples) sample = std::log(sample);
    return {pace, samples.size(), robust_spread(samples)};
}

double error_of_ratio(const Noise& before, const Noise& after) {
    // Cores, pages and neighbours are drawn once for a run, so its samples agree better than runs do.
    constexpr double runs_over_samples = 4;
    constexpr double median_over_mean = 1.2533;
    const double freedom = real(before.samples + after.samples - 2);
    const auto squares = [](const Noise& own) { return real(own.samples - 1) * own.spread * own.spread; };
    // A few samples may agree by chance, and two say next to nothing.
    const double doubt = freedom < 2 ? 1 : 1 + 3 / freedom;
    const double shown =
        freedom < 2 ? 1 : runs_over_samples * doubt * std::sqrt((squares(before) + squares(after)) / freedom);
    const auto error = [&](const Noise& own) {
        // Whatever should set the pace, unsteady samples show that something else had a part.
        return std::hypot(std::max(std::clamp(shown, own.pace.least, own.pace.most), own.spread / 2),
                          doubt * median_over_mean * own.spread / std::sqrt(real(own.samples)));
    };
    return std::hypot(error(before), error(after));
}

}  // namespace wiregap
