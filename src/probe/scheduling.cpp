#include "probe/scheduling.hpp"

#include <fstream>

namespace wiregap {
namespace {

// Five times rarer than the kernel's own tick, so that the measurement does not feel it.
constexpr std::chrono::milliseconds watch_step{20};

}  // namespace

Seconds run_queue_wait() {
    std::chrono::nanoseconds::rep running = 0, waiting = 0;
    std::ifstream("/proc/thread-self/schedstat") >> running >> waiting;
    return std::chrono::nanoseconds(waiting);
}

FreezeWatch::FreezeWatch()
    : due_(Clock::now() + watch_step), thread_([this](const std::stop_token& stop) {
          std::unique_lock lock(mutex_);
          while (!never_notified_.wait_until(lock, stop, due_, [&] { return stop.stop_requested(); })) {
              frozen_ += overdue();
              due_ = Clock::now() + watch_step;
          }
      }) {}

// The caller may be the first thread to run again after a freeze.
Seconds FreezeWatch::frozen() const {
    const std::lock_guard lock(mutex_);
    return frozen_ + overdue();
}

// The scheduler always wakes a thread a little late, which is no freeze.
Seconds FreezeWatch::overdue() const {
    const Seconds late = Clock::now() - due_;
    return late > watch_step ? late : Seconds{};
}

}  // namespace wiregap
