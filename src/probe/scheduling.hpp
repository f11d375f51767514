#pragma once

// How long this process was kept from running, which tells a busy host from a stalled link.

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/units.hpp"

namespace wiregap {

// The time that the calling thread has spent ready to run without a core. Zero if the kernel does not count
// it.
Seconds run_queue_wait();

// The kernel does not count the time for which a process is stopped or frozen, or its VM is paused. A thread
// that sleeps in short steps sees it, by waking late.
class FreezeWatch {
public:
    FreezeWatch();

    // Since it was made.
    Seconds frozen() const;

private:
    Seconds overdue() const;

    mutable std::mutex mutex_;
    std::condition_variable_any never_notified_;
    Clock::time_point due_;
    Seconds frozen_{};
    std::jthread thread_;
};

}  // namespace wiregap
