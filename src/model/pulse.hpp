#pragma once

#include <atomic>

namespace wiregap {

// Working threads beat; the watchdog listens. A rank without a pulse is stuck in a call.
class Pulse {
public:
    // Reading first keeps the cache line shared among threads that beat often.
    void beat() {
        if (!beaten_.load(std::memory_order_relaxed)) beaten_.store(true, std::memory_order_relaxed);
    }
    bool take() { return beaten_.exchange(false, std::memory_order_relaxed); }

private:
    alignas(64) std::atomic<bool> beaten_{false};
};

}  // namespace wiregap
