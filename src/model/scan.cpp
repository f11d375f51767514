#include "model/scan.hpp"

#include "base/statistics.hpp"

namespace wiregap {

std::optional<ByteRate> PairTest::rate() const {
    return rates.empty() ? std::nullopt : std::optional(ByteRate{median(rates)});
}

std::optional<ByteRate> PairTest::sustained_rate() const {
    const auto between_stalls = rate();
    return between_stalls ? std::optional(*between_stalls / StallTally{stalls, moving}.factor())
                          : std::nullopt;
}

}  // namespace wiregap
