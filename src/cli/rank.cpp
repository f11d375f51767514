#include <fmt/chrono.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "backend/libraries/libraries.hpp"
#include "base/environment.hpp"
#include "base/error_text.hpp"
#include "cli/commands.hpp"
#include "cli/coordinate.hpp"
#include "cli/gate.hpp"
#include "cli/interrupts.hpp"
#include "cli/output.hpp"
#include "job/child.hpp"
#include "job/dispatch.hpp"
#include "job/worker.hpp"
#include "options/table.hpp"
#include "readers/known_variables.hpp"
#include "readers/secrets.hpp"
#include "scan/ranks.hpp"
#include "workload/disk/test_file.hpp"

namespace wiregap {
namespace {

// A launcher ends the whole job with its first failure, and rank 0 has a record to save.
constexpr std::chrono::milliseconds head_start_of_rank_0{500};

std::string launch_options(const Job& job, const Membership& self) {
    const std::string host =
        self.host.find(':') != std::string::npos ? fmt::format("[{}]", self.host) : self.host;
    std::vector<std::string> options;
    if (job.launched) options.push_back(fmt::format("--ranks {}", self.world));
    if (!job.launched && !job.follows_launcher)
        options.push_back(fmt::format("--rank $RANK --world {}", self.world));
    if (!job.launched && job.membership)
        options.push_back(fmt::format("--rendezvous {}:{}", host, self.port));
    if (job.request.gid_index) options.push_back(fmt::format("--gid-index {}", *job.request.gid_index));
    if (job.request.pkey) options.push_back(fmt::format("--pkey {:#x}", *job.request.pkey));
    if (job.request.by_rdma_cm) options.emplace_back("-R");
    return fmt::format("{}", fmt::join(options, " "));
}

// The variables that tune the library under test, as NCCL_ALGO does NCCL, before wiregap sets any of its own.
void add_library_settings(const Request& request, Record& record) {
    const std::string prefix = request.library.value_or(request.transport.value_or("")) + '_';
    const bool uses_ucx =
        transport_of(request.transport.value_or("")).is_ucx || library_of(request.library).uses_ucx_for_rdma;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view setting = *entry, variable = setting.substr(0, setting.find('='));
        if (variable.size() + 1 < setting.size() &&
            (lower_case(variable).starts_with(prefix) || (uses_ucx && variable.starts_with("UCX_"))) &&
            is_known_setting(variable))
            record.log.environment.emplace(variable, setting.substr(variable.size() + 1));
    }
    withhold_secrets(record);
}

Record new_record(const Job& job, const Membership& self) {
    Record record;
    add_library_settings(job.request, record);
    record.started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    record.request = terms_of(job.request);
    record.launch = launch_options(job, self);
    if (job.follows_launcher && !job.launched) record.launcher = job.launches[0].launcher;
    // Ranks that were placed by hand are one job, whatever started them.
    if (job.follows_launcher || job.launched)
        record.tasks.assign(job.launches.begin() + (job.follows_launcher && job.launched ? 1 : 0),
                            job.launches.end());
    if (job.launched && record.tasks.empty() && from_environment("SLURM_JOB_NUM_NODES").value_or("1") != "1")
        record.notes.emplace_back(
            "All ranks run on this host. To use the allocation's other nodes, start wiregap with srun.");
    return record;
}

ScanRanks ranks_of_scan(unsigned world, Group& group, const Execute& own) {
    const auto ask = [&](Orders orders) {
        std::vector<unsigned> ranks(orders.size());
        std::ranges::transform(orders, ranks.begin(), &Orders::value_type::first);
        return give_orders(group, own, ranks, [&](unsigned i) { return std::move(orders[i].second); });
    };
    return {world, ask, [&] { return group.losses(); }};
}

// Rank 0 has a connection to every rank, and the usual soft limit is 1,024.
void allow_all_descriptors() {
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

}  // namespace

ExitCode run_rank(const Job& job, const Membership& membership, std::span<const std::string> arguments) {
    const Request& request = job.request;
    const bool is_root = membership.rank == 0;
    const bool scans = request.command == Command::scan;
    Record record = new_record(job, membership);
    Output output(job.outputs, request.command, record);
    const OnInterrupt on_interrupt([&] {
        if (is_disk(request.workload)) remove_own_temporary();
        is_root ? output.abandon(interrupted) : linger(head_start_of_rank_0);
    });
    const auto on_failure = [&](const Failure& failure) {
        yield_to_interrupt();
        if (is_disk(request.workload)) remove_own_temporary();
        // Launched ranks share one terminal, so one speaks: rank 0, or rank 1 if rank 0 is what failed.
        if (!(job.launched || job.follows_launcher) || is_root || failure.is_turned_away ||
            (membership.rank == 1 && !failure.from_rank_0))
            complain(failure.message);
        if (is_root) output.abandon(failure.message);
        if (job.follows_launcher && !is_root) std::this_thread::sleep_for(head_start_of_rank_0);
        // It would also end a scan that goes on without this rank.
        std::_Exit(scans && job.follows_launcher && !is_root && failure.from_rank_0
                       ? 0
                       : static_cast<int>(failure.code));
    };
    allow_all_descriptors();
    Heartbeat heartbeat;
    Group group(membership, terms_of(request), request.timeout, heartbeat, on_failure, complain, scans);
    const CrashHandler crash_handler(membership.rank, group, heartbeat);
    RankWorker worker({membership.rank, request, hints_for(request, group.local_address()), load_any},
                      heartbeat);
    ChildWorker child(arguments, request, membership.rank, group.local_address(), heartbeat);
    const Execute own = [&](const Order& order) {
        return library_of(request.library).starts_once ? child.execute(order) : worker.execute(order);
    };
    const Ask ask = [&](const OrderFor& order_for) {
        std::vector<unsigned> all(membership.world);
        std::iota(all.begin(), all.end(), 0U);
        return give_orders(group, own, all, order_for);
    };

    try {
        if (is_root && scans) {
            coordinate_scan(request, ranks_of_scan(membership.world, group, own), record, output);
        } else if (is_root) {
            coordinate(job, ask, Clock::now, record, output);
        } else {
            take_orders(group, own);
        }
    } catch (const UsageError& error) {
        group.fail(ExitCode::bad_usage, error.what());
    } catch (const std::exception& error) {
        group.fail(ExitCode::run_failed, error_text(error));
    }
    const ExitCode code = group.finish(pass_through(job.gate, record));
    if (is_root) output.finish(record);
    return is_root || !job.follows_launcher ? code : ExitCode::ran;
}

}  // namespace wiregap
