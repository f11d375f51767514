#include "model/scan.hpp"

#include "model/statistics.hpp"

namespace wiregap {

std::optional<ByteRate> Crossing::rate() const {
    return rates.empty() ? std::nullopt : std::optional(ByteRate{median(rates)});
}

std::optional<ByteRate> Crossing::sustained_rate() const {
    const auto between_stalls = rate();
    return between_stalls ? std::optional(*between_stalls / StallTally{stalls, moving}.factor())
                          : std::nullopt;
}

}  // namespace wiregap
