#include "transport/waiter.hpp"

#include <sched.h>

namespace wiregap {

bool Waiter::idle() {
    // Short waits, the usual kind, never read the clock or enter the kernel.
    constexpr std::uint64_t spins = 256;
    const std::uint64_t turns_per_look = sleeps_ ? 3 : patience_.crowded ? 16 : spins;
    if (++idle_turns_ % turns_per_look == 0) {
        const Clock::time_point now = Clock::now();
        if (idle_turns_ == turns_per_look) idle_since_ = now;
        if (now - idle_since_ > patience_.timeout)
            throw RunError("no progress for " + text(patience_.timeout));
    }
    if (!sleeps_ && (patience_.crowded || idle_turns_ > spins)) sched_yield();
    return sleeps_;
}

}  // namespace wiregap
