#pragma once

#include <cstdint>
#include <vector>

#include "base/heartbeat.hpp"
#include "model/plan.hpp"
#include "model/stalls.hpp"

namespace wiregap {

// One thread's long waits.
struct PauseTimes {
    std::vector<Seconds> lengths{};
    // Time in the run queue during waits in which the thread kept polling. That delayed nothing.
    Seconds harmless_queueing{};
};

struct WaitPolicy {
    Seconds timeout;
    bool crowded = false;  // more busy threads than cores
    Heartbeat* heartbeat = nullptr;
    PauseTimes* pauses = nullptr;
};

// The longest that a back end blocks before it returns to its waiter.
constexpr int sleep_milliseconds = 50;

// What a loop does between turns: spin, yield or sleep, and give up after the timeout without progress.
class Waiter {
public:
    Waiter(const WaitPolicy& policy, Completion completion)
        : policy_(policy), sleeps_(completion == Completion::event) {}

    template <class Sleeper>
    void after_turn(bool progressed, Sleeper& sleeper) {
        policy_.heartbeat->beat();
        if (progressed) {
            resume();
        } else if (idle()) {
            sleeper.sleep();
        }
    }

    // For loops that have no event to sleep on.
    void after_turn(bool progressed) {
        policy_.heartbeat->beat();
        if (progressed) {
            resume();
        } else {
            idle();
        }
    }

private:
    void resume() {
        if (waited_ >= shortest_pause) log_pause();
        idle_turns_ = 0;
        has_started_ = true;
    }
    void log_pause();
    // True if the caller should now sleep.
    bool idle();

    WaitPolicy policy_;
    bool sleeps_;
    bool has_started_ = false;  // a wait for the peer to begin is no pause
    std::uint64_t idle_turns_ = 0;
    Clock::time_point idle_since_;
    Seconds waited_{};
    Seconds longest_absence_{};  // between two looks at the clock in this wait
    Seconds queued_before_{};    // by the time that this wait had become a pause
};

}  // namespace wiregap
