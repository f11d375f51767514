#pragma once

#include <cstdint>

#include "model/plan.hpp"
#include "model/pulse.hpp"

namespace wiregap {

struct Patience {
    Seconds timeout;
    bool crowded = false;  // more busy threads than cores
    Pulse* pulse = nullptr;
};

// The longest that a back end blocks before it returns to its waiter.
constexpr int sleep_milliseconds = 50;

// What a loop does between turns: spin, yield or sleep, and give up after the timeout without progress.
class Waiter {
public:
    Waiter(const Patience& patience, Completion completion)
        : patience_(patience), sleeps_(completion == Completion::event) {}

    template <class Sleeper>
    void after_turn(bool progressed, Sleeper& sleeper) {
        patience_.pulse->beat();
        if (progressed) {
            idle_turns_ = 0;
        } else if (idle()) {
            sleeper.sleep();
        }
    }

    // Where nothing could wake a sleeper.
    void after_turn(bool progressed) {
        patience_.pulse->beat();
        if (progressed) {
            idle_turns_ = 0;
        } else {
            idle();
        }
    }

private:
    // True if the caller should now sleep.
    bool idle();

    Patience patience_;
    bool sleeps_;
    std::uint64_t idle_turns_ = 0;
    Clock::time_point idle_since_;
    Seconds waited_{};
};

}  // namespace wiregap
