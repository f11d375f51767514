#include <csignal>
#include <vector>

#include "cli/backends.hpp"
#include "cli/compare.hpp"
#include "cli/inspect.hpp"
#include "cli/joining.hpp"
#include "cli/output.hpp"
#include "cli/rank.hpp"
#include "cli/report.hpp"
#include "group/local.hpp"
#include "group/token.hpp"
#include "model/environment.hpp"
#include "workload/disk/test_file.hpp"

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
    const unsigned rank = job.membership         ? job.membership->rank
                          : job.follows_launcher ? job.launches[0].rank
                                                 : 0;
    if (rank == 0)
        check_outputs(job.outputs,
                      job.request.file ? std::vector{*job.request.file} : std::vector<std::string>());
    if (job.membership || job.follows_launcher) return run_rank(job, membership_of(job));

    if (!from_environment(token_variable)) set_environment(token_variable, random_token());

    LocalEnding ending = job.request.library == "mpi"
                             ? run_under_mpirun(job.ranks, arguments)
                             : run_local_ranks(job.ranks, arguments, job.request.command == Command::scan);
    // mpirun and MPI use this code for their own failures.
    if (ending.code == ExitCode::gate_failed && !job.gate)
        ending = {ExitCode::run_failed,
                  "MPI ended a rank, or mpirun could not start them; see whether mpirun -n 2 true works",
                  ending.interrupt};
    if (is_disk(job.request.workload)) remove_abandoned(job.request.file);
    if (ending.interrupt != 0) die_by(ending.interrupt);
    if (!ending.message.empty()) complain(ending.message);
    return ending.code;
}

ExitCode run(std::span<const std::string> arguments) {
    try {
        const auto command = parse_options(arguments, from_environment);
        if (const auto* job = std::get_if<Job>(&command)) return run_job(*job, arguments);
        if (const auto* inspection = std::get_if<Inspection>(&command)) return inspect(*inspection);
        if (const auto* sides = std::get_if<Compare>(&command)) return compare_files(*sides);
        if (const auto* reporting = std::get_if<Reporting>(&command)) return report_files(*reporting);
        if (const auto* rules = std::get_if<ShowRules>(&command)) return show_rules(*rules);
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
    std::signal(SIGXFSZ, SIG_IGN);  // and so is a file past its limit
    const std::vector<std::string> arguments(argv, argv + argc);
    return static_cast<int>(wiregap::run(arguments));
}
