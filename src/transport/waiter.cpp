#include "transport/waiter.hpp"

#include <sched.h>

#include <algorithm>
#include <thread>

namespace wiregap {

void Waiter::log_pause() {
    if (has_started_ && patience_.pauses != nullptr)
        patience_.pauses->emplace_back(Clock::now() - idle_since_);
    waited_ = {};
}

bool Waiter::idle() {
    // Short waits, the usual kind, never read the clock or enter the kernel.
    const std::uint64_t turns_per_look = sleeps_ ? 1 : patience_.crowded ? 4 : 128;
    if (++idle_turns_ == 1) waited_ = {};
    if (idle_turns_ % turns_per_look == 0) {
        const Clock::time_point now = Clock::now();
        if (idle_turns_ == turns_per_look) idle_since_ = now;
        waited_ = now - idle_since_;
        if (waited_ > patience_.timeout) throw RunError("no progress for " + text(patience_.timeout));
    }
    if (sleeps_) return true;
    // Longer than a round trip between neighbours, so that yielding never adds to one.
    constexpr Seconds spin{20e-6};
    // Pollers that only yield to each other still starve the kernel's own work. A nap adds little to a long
    // wait.
    constexpr Seconds long_wait{1e-3};
    if (patience_.crowded && waited_ > long_wait) {
        std::this_thread::sleep_for(std::min(waited_ / 32, long_wait));
    } else if (patience_.crowded || waited_ > spin) {
        sched_yield();
    }
    return false;
}

}  // namespace wiregap
