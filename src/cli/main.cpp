#include <csignal>
#include <vector>

#include "cli/backends.hpp"
#include "cli/output.hpp"
#include "cli/rank.hpp"
#include "group/launcher.hpp"

namespace wiregap {
namespace {

// Dying by the signal itself lets a shell that runs wiregap in a loop stop too.
void die_by(int signal) {
    erase_progress();
    sigset_t all{};
    sigfillset(&all);
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &all, nullptr);
}

ExitCode run_job(const Job& job, std::span<const std::string> arguments) {
    if (job.json && (!job.membership || job.membership->rank == 0)) check_record_path(*job.json);
    if (job.membership) return run_rank(job, *job.membership);

    const LocalEnding ending = run_local_ranks(job.ranks, arguments);
    if (ending.interrupt != 0) die_by(ending.interrupt);
    if (!ending.message.empty()) complain(ending.message);
    return ending.code;
}

ExitCode run(std::span<const std::string> arguments) {
    try {
        const auto command = parse_options(arguments);
        if (const auto* job = std::get_if<Job>(&command)) return run_job(*job, arguments);
        const auto* message = std::get_if<Message>(&command);
        print(message != nullptr ? message->words : list_backends(stdout_style()));
        return ExitCode::ran;
    } catch (const UsageError& error) {
        complain(error.what());
        return ExitCode::bad_usage;
    } catch (const std::exception& error) {
        complain(error.what());
        return ExitCode::run_failed;
    }
}

}  // namespace
}  // namespace wiregap

int main(int argc, char** argv) {
    std::signal(SIGPIPE, SIG_IGN);  // a closed pipe is an error to report
    const std::vector<std::string> arguments(argv, argv + argc);
    return static_cast<int>(wiregap::run(arguments));
}
