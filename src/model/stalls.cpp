#include "model/stalls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.hpp"
#include "model/thresholds.hpp"

namespace wiregap {

void merge(std::vector<LinkDowns>& known, const std::vector<LinkDowns>& more) {
    for (const LinkDowns& port : more) {
        const auto same = std::ranges::find_if(known, [&](const LinkDowns& other) {
            return other.rank == port.rank && other.device == port.device;
        });
        if (same == known.end()) {
            known.push_back(port);
        } else {
            same->count = std::max(same->count, port.count);
        }
    }
}

Seconds StallTally::lost() const {
    Seconds sum{};
    for (const Stall& stall : stalls) sum += stall.lost;
    return sum;
}

Seconds StallTally::longest() const {
    return stalls.empty() ? Seconds{} : std::ranges::max_element(stalls, {}, &Stall::lost)->lost;
}

bool StallTally::is_costly() const { return factor() > threshold::costly_stalls; }

bool StallTally::is_proven() const {
    return longest() >= threshold::outage || (stalls.size() >= threshold::recurring_stalls && is_costly());
}

std::string StallTally::describe() const {
    const std::string least = text(std::ranges::min_element(stalls, {}, &Stall::lost)->lost);
    return fmt::format("{} of {} took {:.0f}% of {}", counted(stalls.size(), "stall"),
                       least == text(longest()) ? least : least + " to " + text(longest()),
                       100 * (lost() / (moving + lost())), text(moving + lost()));
}

}  // namespace wiregap
