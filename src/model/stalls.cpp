#include "model/stalls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.hpp"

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

bool StallTally::is_costly() const {
    // Half of the loss that counts elsewhere, since stalls that fall between two repeats go unseen.
    constexpr double costly_factor = 1.05;
    return factor() > costly_factor;
}

bool StallTally::is_proven() const {
    // A second is a retry timeout or a link that retrains, and no working path is silent for so long.
    constexpr Seconds outage{0.9};
    constexpr std::size_t recurring = 3;
    return longest() >= outage || (stalls.size() >= recurring && is_costly());
}

std::string StallTally::describe() const {
    const std::string least = text(std::ranges::min_element(stalls, {}, &Stall::lost)->lost);
    return fmt::format("{} of {} took {:.0f}% of {}", counted(stalls.size(), "stall"),
                       least == text(longest()) ? least : least + " to " + text(longest()),
                       100 * (lost() / (moving + lost())), text(moving + lost()));
}

}  // namespace wiregap
