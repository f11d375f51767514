#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <exception>

#include "base/error_text.hpp"
#include "job/control/group.hpp"

namespace wiregap {
namespace {

constexpr std::array fatal_signals{SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE};

// Handlers take no arguments.
struct {
    unsigned rank;
    Group* group;
    Heartbeat* heartbeat;
    std::terminate_handler before;
} caught;

// The group's thread ends the process, unless this one holds a lock that it needs.
[[noreturn]] void wait_for_the_end() {
    for (unsigned left = 3; left != 0;)
        left = sleep(left);  // NOLINT(concurrency-mt-unsafe): glibc's uses no signal
    _exit(static_cast<int>(ExitCode::run_failed));
}

void on_signal(int signal) {
    caught.heartbeat->die(signal);
    wait_for_the_end();
}

void on_terminate() {
    try {
        if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
    } catch (const std::exception& error) {
        caught.group->report(ExitCode::run_failed,
                             fmt::format("rank {} aborted: {}", caught.rank, error_text(error)));
        wait_for_the_end();
    }
    std::abort();
}

}  // namespace

CrashHandler::CrashHandler(unsigned rank, Group& group, Heartbeat& heartbeat) {
    caught = {rank, &group, &heartbeat, std::set_terminate(on_terminate)};
    for (const int signal : fatal_signals) std::signal(signal, on_signal);
}

CrashHandler::~CrashHandler() {
    for (const int signal : fatal_signals) std::signal(signal, SIG_DFL);
    std::set_terminate(caught.before);
}

}  // namespace wiregap
