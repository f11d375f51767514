#pragma once

// SIGINT, SIGTERM and SIGHUP in a rank. The process dies by the signal, but first it may save its results.

#include <chrono>
#include <functional>

namespace wiregap {

// Blocks the signals, and starts a thread that waits for them. It must come before any other thread starts.
// No call is cut short this way, and a library's handler, such as UCX's for SIGHUP, never sees them.
void watch_for_interrupts();

// While it lives, an interrupt runs this action in place of the one before, and waits a limited time for it.
class OnInterrupt {
public:
    explicit OnInterrupt(std::function<void()> action);
    OnInterrupt(const OnInterrupt&) = delete;
    OnInterrupt& operator=(const OnInterrupt&) = delete;
    ~OnInterrupt();

private:
    std::function<void()> earlier_;
};

// For an action that only puts the process's death off, by less than a second. The main thread is halted
// meanwhile, or MPI would report the ranks that die first as having crashed.
void linger(std::chrono::milliseconds time);

// Never returns once an interrupt has come, so that the process dies by that and not by what follows from it.
void yield_to_interrupt();

// Dying by the signal itself lets a shell that runs wiregap in a loop stop too.
[[noreturn]] void die_by(int signal);

}  // namespace wiregap
