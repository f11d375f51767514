#include "cli/rank.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <cstdlib>

#include "ceiling/path.hpp"
#include "cli/output.hpp"
#include "diagnosis/diagnose.hpp"
#include "diagnosis/rules/rule.hpp"
#include "run/bench.hpp"
#include "run/performer.hpp"
#include "run/placement.hpp"
#include "run/planner.hpp"
#include "transport/transports.hpp"

namespace wiregap {
namespace {

std::string launch_options(const Job& job, const Membership& self) {
    const std::optional<unsigned> gid = job.request.gid_index;
    const bool is_ipv6 = self.host.find(':') != std::string::npos;
    return (job.launched ? fmt::format("--ranks {}", self.world)
                         : fmt::format("--rank $RANK --world {} --rendezvous {}:{}", self.world,
                                       is_ipv6 ? fmt::format("[{}]", self.host) : self.host, self.port)) +
           (gid ? fmt::format(" --gid-index {}", *gid) : "");
}

Record new_record(const Job& job, const Membership& self) {
    Record record;
    record.started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    record.request = terms_of(job.request);
    record.launch = launch_options(job, self);
    return record;
}

// Naming one NIC is what perftest's users are used to, and on one host that tests no link.
void warn_of_loopback(const Request& request, Record& record) {
    const Cluster& cluster = record.cluster;
    const auto stays_inside = [&](Edge edge) {
        return !path_of(cluster, cluster.devices(), edge).leaves_device;
    };
    if (cluster.transport == "verbs" && request.workload != Workload::sum &&
        std::ranges::all_of(edges_of(request, static_cast<unsigned>(cluster.ranks.size())), stays_inside))
        record.notes.push_back(
            fmt::format("The traffic stays inside {} and crosses no link. To test one, name two ports with "
                        "--device, or run on two hosts.",
                        cluster.ranks[0].device));
}

void conduct(const Job& job, const Ask& ask, Record& record, Output& output) {
    const Clock::time_point began = Clock::now();
    record.cluster = place_ranks(ask, job.request, record.notes);
    warn_of_loopback(job.request, record);

    Conductor conductor(ask, record.cluster, began);
    const Observer observer{[&](const std::string& words) { output.progress(words); },
                            [&](const Measurement& so_far) { output.interval(so_far); },
                            [&](const Record& so_far) { output.update(so_far); }};
    try {
        (job.request.command == Command::bench ? bench : diagnose)(job.request, conductor, record, observer);
    } catch (const WrongData& error) {
        record.diagnosis.reset();
        record.findings.clear();
        record.measurements.push_back({.plan = error.plan, .verified = false});
        output.update(record);
        throw;
    }
    conductor.close_all();
    apply_rules(record);
}

ExitCode gate(const Job& job, const Record& record) {
    const bool has_problem = std::ranges::count(record.findings, Severity::problem, &Finding::severity) != 0;
    return job.fail_on_problem && has_problem ? ExitCode::gate_failed : ExitCode::ran;
}

}  // namespace

ExitCode run_rank(const Job& job, const Membership& membership) {
    const Request& request = job.request;
    const bool is_root = membership.rank == 0;
    Record record = new_record(job, membership);
    Output output(job.json, request.command, record);
    const auto on_failure = [&](const Failure& failure) {
        // Local ranks share one terminal, so one speaks: rank 0, or rank 1 if rank 0 is what failed.
        if (!job.launched || is_root || (membership.rank == 1 && !failure.from_rank_0))
            complain(failure.message);
        if (is_root) output.abandon(failure.message, failure.code);
        std::_Exit(static_cast<int>(failure.code));
    };
    Pulse pulse;
    Group group(membership, terms_of(request), request.timeout, pulse, on_failure);
    Performer performer(
        {membership.rank,
         request.devices,
         {group.local_address(), request.gid_index},
         request.timeout,
         [](const std::string& transport) -> const Backend& { return find_transport(transport).load(); }},
        pulse);
    const auto ask = [&](const Order& order) {
        group.broadcast(encode(order));
        std::vector<Answer> answers;
        for (const std::string& message : group.gather(encode(performer.obey(order))))
            answers.push_back(decode_answer(message));
        return answers;
    };

    try {
        if (is_root) {
            conduct(job, ask, record, output);
        } else {
            while (const auto order = group.broadcast())
                group.gather(encode(performer.obey(decode_order(*order))));
        }
    } catch (const UsageError& error) {
        group.fail(ExitCode::bad_usage, error.what());
    } catch (const std::exception& error) {
        group.fail(ExitCode::run_failed, error.what());
    }
    const ExitCode code = group.finish(gate(job, record));
    if (is_root) output.finish(record);
    return code;
}

}  // namespace wiregap
