#pragma once

#include <atomic>

namespace wiregap {

// Worker threads set this flag and the watchdog clears it. If it stays clear, the rank is stuck in a call.
class Heartbeat {
public:
    // Reading first keeps the cache line shared among threads that beat often.
    void beat() {
        if (!beaten_.load(std::memory_order_relaxed)) beaten_.store(true, std::memory_order_relaxed);
    }
    bool take() { return beaten_.exchange(false, std::memory_order_relaxed); }

    // The library call that the rank is in, or null. The words must outlive the process.
    void enter(const char* call) { call_.store(call, std::memory_order_relaxed); }
    const char* call() const { return call_.load(std::memory_order_relaxed); }

    // From a signal handler.
    void die(int signal) { fatal_signal_.store(signal, std::memory_order_relaxed); }
    int fatal_signal() const { return fatal_signal_.load(std::memory_order_relaxed); }

private:
    alignas(64) std::atomic<bool> beaten_{false};
    std::atomic<const char*> call_{nullptr};
    std::atomic<int> fatal_signal_{0};
};

}  // namespace wiregap
