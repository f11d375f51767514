#include "transport/waiter.hpp"

#include <sched.h>

namespace wiregap {

bool Waiter::idle() {
    // Short waits, the usual kind, never read the clock or enter the kernel.
    const std::uint64_t turns_per_look = sleeps_ ? 3 : patience_.crowded ? 16 : 128;
    if (++idle_turns_ == 1) waited_ = {};
    if (idle_turns_ % turns_per_look == 0) {
        const Clock::time_point now = Clock::now();
        if (idle_turns_ == turns_per_look) idle_since_ = now;
        waited_ = now - idle_since_;
        if (waited_ > patience_.timeout) throw RunError("no progress for " + text(patience_.timeout));
    }
    // Longer than a round trip between neighbours, so that yielding never adds to one.
    constexpr Seconds spin{20e-6};
    if (!sleeps_ && (patience_.crowded || waited_ > spin)) sched_yield();
    return sleeps_;
}

}  // namespace wiregap
