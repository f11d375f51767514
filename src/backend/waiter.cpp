#include "backend/waiter.hpp"

#include <sched.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "probe/scheduling.hpp"

namespace wiregap {

void Waiter::log_pause() {
    const Seconds length = Clock::now() - idle_since_;
    if (has_started_ && policy_.pauses != nullptr) {
        policy_.pauses->lengths.push_back(length);
        if (std::max(longest_absence_, length - waited_) < length / 4)
            policy_.pauses->harmless_queueing += run_queue_wait() - queued_before_;
    }
    waited_ = {};
}

bool Waiter::idle() {
    // Longer than a round trip between neighbours, so that yielding never adds to one.
    constexpr Seconds spin{20e-6};
    // Short waits, the usual kind, never read the clock or enter the kernel.
    const std::uint64_t turns_per_look = sleeps_ ? 1 : policy_.crowded ? 4 : 128;
    if (++idle_turns_ == 1) waited_ = longest_absence_ = {};
    if (idle_turns_ % turns_per_look == 0 || waited_ > spin) {
        const Clock::time_point now = Clock::now();
        if (idle_turns_ == turns_per_look) idle_since_ = now;
        const Seconds before = std::exchange(waited_, now - idle_since_);
        longest_absence_ = std::max(longest_absence_, waited_ - before);
        if (before < shortest_pause && waited_ >= shortest_pause) queued_before_ = run_queue_wait();
        if (waited_ > policy_.timeout) throw RunError("no progress for " + text(policy_.timeout));
    }
    if (sleeps_) return true;
    // Pollers that only yield to each other still starve the kernel's own work. A nap adds little to a long
    // wait.
    constexpr Seconds long_wait{1e-3};
    if (policy_.crowded && waited_ > long_wait) {
        std::this_thread::sleep_for(std::min(waited_ / 32, long_wait));
    } else if (policy_.crowded || waited_ > spin) {
        sched_yield();
    }
    return false;
}

}  // namespace wiregap
