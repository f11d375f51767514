#include <fmt/core.h>

#include <algorithm>

#include "job/placement.hpp"
#include "plan/planner.hpp"

namespace wiregap {
namespace {

// Ranks may name one file, on one host or on all. So rank 0 goes first, then one rank of each host.
void make_files(const Ask& ask, const Request& request, Cluster& cluster, const Observer& observer) {
    const Bytes largest = request.sizes.empty() ? default_size(request.workload) : request.sizes.back();
    const Bytes size = request.file_size.value_or(
        std::max(1024_MiB, largest * request.threads.value_or(1) * cluster.ranks.size()));
    for (int turn = 0; turn < 3; ++turn) {
        const auto makes = [&](unsigned rank) {
            return rank == 0 || turn == 2 || (turn == 1 && cluster.local_rank(rank) == 0);
        };
        for (;;) {
            const std::vector<Answer> answers = ask([&](unsigned rank) {
                return Order{.kind = OrderKind::make_file,
                             .file_size = makes(rank) ? std::optional(size) : std::nullopt};
            });
            for (unsigned rank = 0; rank < answers.size(); ++rank)
                if (makes(rank)) cluster.ranks[rank].storage = answers[rank].rank.storage;
            const double made = std::ranges::min_element(answers, {}, &Answer::made)->made;
            if (made == 1) break;
            observer.progress(fmt::format("preparing the test file [{:<30}] {:.0f}%",
                                          std::string(static_cast<std::size_t>(30 * made), '#'), 100 * made));
        }
    }
}

void check_direct(const Request& request, const Cluster& cluster, std::vector<std::string>& notes) {
    for (const Rank& rank : cluster.ranks) {
        const Storage& storage = rank.storage.value();
        if (storage.alignment != 0 || request.direct == false) continue;
        const std::string fact =
            fmt::format("file system{} has no direct I/O",
                        storage.file_system.empty() ? "" : ", " + storage.file_system + ',');
        if (request.direct || request.strict)
            throw RunError(fmt::format("the {}; use another, or give --direct off", fact));
        return notes.push_back(fmt::format("The {}, so this goes through the page cache.", fact));
    }
}

// In the order of preference.
std::vector<Engine> engines_to_try(const Request& request) {
    using enum Engine;
    if (request.all_engines)
        return request.gpus.empty()
                   ? std::vector{sync, uring, nixl}
                   : std::vector{sync, uring, nixl_posix, cufile, cufile_batch, cufile_stream, nixl};
    std::vector<Engine> engines = request.engines;
    if (engines.empty() && !request.gpus.empty())
        engines.push_back(request.depth.value_or(1) == 1          ? cufile
                          : request.allocation == Allocation::vmm ? cufile_stream
                                                                  : cufile_batch);
    // A diagnosis starts from one of these.
    for (const Engine engine : {uring, sync})
        if (std::ranges::count(engines, engine) == 0 &&
            (request.engines.empty() || request.command == Command::diagnose))
            engines.push_back(engine);
    return engines;
}

}  // namespace

void prepare_files(const Ask& ask, const Request& request, Cluster& cluster, std::vector<std::string>& notes,
                   const Observer& observer) {
    make_files(ask, request, cluster, observer);
    check_direct(request, cluster, notes);
    Coordinator coordinator(ask, cluster, Clock::now());
    Request one = request;
    one.gpus = as_placed(request, cluster).gpus;
    one.depth = one.threads = 1;
    Request asked = request;
    asked.gpus = one.gpus;
    for (const Engine engine : engines_to_try(asked)) {
        one.engines = {engine};
        const bool takes_batches = engine == Engine::cufile_batch || engine == Engine::nixl;
        const Plan plan =
            plan_for(one, cluster, cluster.devices(), request.sizes.empty() ? 4_KiB : request.sizes[0]);
        const auto failure =
            takes_batches && request.allocation == Allocation::vmm
                ? "a request in one of cuFile's batches cannot span the chunks of --alloc vmm"
                : coordinator.try_out(plan, request.timeout).failure;
        coordinator.close_all();
        if (!failure) {
            cluster.engines.push_back(engine);
            continue;
        }
        const bool is_named = !request.all_engines && std::ranges::count(request.engines, engine) != 0;
        if (is_named || engine == Engine::sync || (request.strict && cluster.engines.empty()))
            throw RunError(fmt::format("the {} engine fails: {}", name(engine), *failure));
        notes.push_back(fmt::format("Leaving out the {} engine: {}.", name(engine), *failure));
    }
}

}  // namespace wiregap
