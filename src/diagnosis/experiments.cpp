#include "diagnosis/experiments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "backend/transports.hpp"
#include "diagnosis/changes.hpp"
#include "job/repeats.hpp"
#include "model/collectives.hpp"

namespace wiregap {
namespace {

Bytes power_of_two_below(Bytes bytes) { return {std::bit_floor(bytes.count)}; }

// Large enough that the cost of a request vanishes, small enough that a short repeat holds many.
Bytes tuned_message(const Request& request, const Pilot& pilot) {
    const Bytes tuned = std::clamp(power_of_two_below(pilot.rate * Seconds{0.02}), 16_KiB, 1_MiB);
    if (!is_stream(request.workload) || request.sizes.empty()) return tuned;
    const Bytes given = request.sizes.front() * request.blocks.value_or(1);
    return given > tuned && given / pilot.rate < Seconds{0.1} ? given : tuned;
}

// Edges that slow each other only a little change no size.
ByteRate rate_in_a_collective(const Pilot& pilot) {
    return std::min(pilot.rate, pilot.rate_among_all.value_or(pilot.rate) * 1.5);
}

// Large enough that filling and draining the ring vanish.
Bytes large_buffer(const Request& request, const Pilot& pilot, unsigned ranks) {
    const ByteRate rate = rate_in_a_collective(pilot) / bus_factor(request.workload, ranks);
    const Bytes convenient =
        std::min(power_of_two_below(rate * Seconds{0.35}),
                 request.gpus.empty() ? 32_MiB * std::bit_ceil(divide_up(ranks, 8)) : 1024_MiB);
    const Bytes needed = std::max(pilot.rate * pilot.round_trip * 4, 32_KiB) * ranks;
    return std::max(convenient, Bytes{std::bit_ceil(needed.count)});
}

// A library may fix a retry timer that fires on any message which takes longer. That is no fault of the
// link's, so a size that nobody chose stays below it.
Bytes within_retry_time(Bytes size, const Request& request, const Cluster& cluster, const Pilot& pilot) {
    for (; request.library && cluster.transport == "verbs" && size > 16_KiB; size = size / 2) {
        const Plan plan = plan_for(request, cluster, cluster.devices(), size);
        const Bytes in_flight = (is_stream(plan.workload) ? plan.size : plan.chunk) * plan.settings.depth;
        if (in_flight / rate_in_a_collective(pilot) < 0.6 * retry_time(plan.settings)) break;
    }
    return size;
}

Plan sums_of(const Plan& tuned, const Cluster& cluster, const Request& raw) {
    Request sums;
    sums.workload = Workload::sum;
    sums.element = tuned.element;
    sums.reduction = tuned.reduction;
    sums.pin = raw.pin;
    sums.gpus = raw.gpus;
    sums.depth = tuned.settings.depth;
    return plan_for(sums, cluster, tuned.devices, tuned.size);
}

// Each rank sends to the next of its node.
std::optional<Plan> copies_of(const Experiments& experiments, const Cluster& cluster, const Request& raw) {
    const Plan& tuned = experiments.tuned;
    if (experiments.work.memory.empty() || cluster.transport == "shm") return std::nullopt;
    Request copies;
    copies.workload = Workload::send;
    copies.transport = "shm";
    copies.span = raw.span;
    copies.pin = raw.pin;
    copies.pairs = rings_in_nodes(tuned.nodes, tuned.ranks());
    copies.gpus = raw.gpus;
    return plan_for(copies, cluster, tuned.devices, tuned.gpu ? tuned.chunk : 64_KiB);
}

void name_binding(std::vector<Change>& changes, const Binding& binding) {
    for (Change& change : changes) {
        if (change.step.cause != "cpu-binding-numa") continue;
        change.step.label = "as bound";
        change.step.evidence = binding.fault;
        change.step.ranks = binding.ranks;
    }
}

Request on_rails(Request raw, const Request& request) {
    raw.rails = request.rails;
    if (request.rails > 1U) raw.threads = raw.qps = std::nullopt;
    return raw;
}

// On a rank's port: so many that the start and the end of an exchange vanish.
Bytes large_exchange(const Pilot& pilot) {
    return std::clamp(pilot.rate_as_given.value_or(rate_in_a_collective(pilot)) *
                          std::max(Seconds{0.3}, pilot.shortest_run),
                      64_KiB, 32_MiB);
}

// `all` is the raw traffic on all edges.
void add_nic_rungs(Experiments& experiments, Request all, const Request& request, const Cluster& cluster,
                   const Pilot& pilot, Bytes message) {
    const Tuning tuning = pilot.tuning(message);
    if (request.rails > 1U)
        experiments.striped = plan_for(on_rails(all, request), cluster, cluster.devices(), message, tuning);
    all.pairs = {pilot.slowest};
    if (pilot.faster) experiments.slower = plan_for(all, cluster, pilot.best_devices, message, tuning);
    if (!pilot.reaches_all || !request.gpus.empty()) return;
    Request plain = on_rails(pilot.raw_request(request, {}), request);
    plain.workload = Workload::alltoall;

    experiments.plain = plan_for(plain, cluster, cluster.devices(),
                                 large_exchange(pilot) * (cluster.nodes().empty() ? 1 : 2), tuning);
}

}  // namespace

void take_meaning(Request& best, const Request& request, const Cluster& cluster, Bytes size) {
    best.element = request.element;
    best.reduction = request.reduction;
    best.root = request.root;
    best.in_place = as_used(request, cluster, size).in_place;
    best.gpus = request.gpus;
    best.rails = request.rails;
    std::tie(best.phase, best.mode, best.token_type, best.hidden, best.experts, best.topk, best.groups) =
        std::tie(request.phase, request.mode, request.token_type, request.hidden, request.experts,
                 request.topk, request.groups);
    if (request.workload == Workload::moe) best.seed = request.seed;
    // wiregap's own collectives on GPUs wait for the CPU, so they are no yardstick for NCCL's.
    if (request.library == "nccl") best.library = request.library;
}

unsigned large_batch(Request best, const Request& request, const Cluster& cluster, Bytes traffic) {
    best.tokens = request.tokens;
    const Plan own = plan_for(best, cluster, cluster.devices(), {});
    const Moe& moe = own.moe.value();
    const double more = traffic / std::max(busiest_rank(work_of(own).network), {moe.row_bytes()});
    const double most = std::min(16384.0, real(most_moe_choices) / moe.topk / own.ranks());
    return more < 1.5 ? moe.tokens
                      : std::max(moe.tokens, static_cast<unsigned>(std::min(moe.tokens * more, most)));
}

void recount(Descent& descent, const Change& change) {
    descent.derive({Layer::accounting, "logical-vs-wire-bandwidth", "its count under skew",
                    "Skewed tokens go to fewer places, so DeepEP counts fewer bytes."},
                   descent.rate() * change.recount);
}

Step bytes_step(const Plan& plan) {
    if (plan.moe)
        return {Layer::accounting, "logical-vs-wire-bandwidth", "DeepEP's count",
                fmt::format("For each byte that DeepEP counts, {:.3g} pass the busiest rank's port.",
                            busiest_rank(work_of(plan).network) / plan.size)};
    return {Layer::accounting, "logical-vs-wire-bandwidth", fmt::format("{} bytes", name(plan.workload)),
            fmt::format(
                "In {} of {} ranks, {:.3g} buffers pass the busiest rank's port, and the rate counts one.",
                name(plan.workload), plan.ranks(), busiest_rank(work_of(plan).network) / plan.size)};
}

// Until it is cut into blocks, an operation is one request.
std::vector<Change> changes_from(Request so_far, Plan above, const Request& request, const Cluster& cluster,
                                 Bytes size, const Tuning& tuning, std::vector<std::string>& notes) {
    Request wanted = as_used(request, cluster, size);
    if (wanted.concurrency) wanted.qps = 1;  // a load has one for each thread
    std::vector<Change> changes;
    for (const Choice& choice : choices()) {
        choice.adopt(so_far, wanted);

        const Plan below = plan_for(so_far, cluster, cluster.devices(),
                                    so_far.blocks ? size : size * request.blocks.value_or(1), tuning,
                                    &choice == &choices().back() ? &notes : nullptr);
        if (below != above)
            changes.push_back(
                {below, choice.describe(above, below),
                 below.moe && below.moe->skew != above.moe.value().skew ? below.size / above.size : 1});
        above = below;
    }
    for (Change& change : changes) {
        if (request.library != "gloo" || cluster.transport != "tcp" ||
            change.step.cause != "event-driven-completion")
            continue;
        change.step.layer = Layer::library;
        change.step.remedy = "Gloo cannot poll over tcp. Leave a core free for each rank's Gloo thread.";
    }
    return changes;
}

Experiments design_experiments(const Request& request, const Cluster& cluster, const Pilot& pilot,
                               std::vector<std::string>& notes) {
    const bool pairs = is_point_to_point(request.workload);
    const std::vector<std::string> given = cluster.devices();
    const auto ranks = static_cast<unsigned>(given.size());
    const Bytes message = tuned_message(request, pilot);
    const Tuning tuning = pilot.tuning(message);
    const Bytes large = pairs ? message : large_buffer(request, pilot, ranks);
    const bool in_times = is_in_times(request.workload);
    const Bytes size = !request.sizes.empty()       ? request.sizes.front()
                       : in_times || request.blocks ? default_size(request.workload)
                                                    : within_retry_time(large, request, cluster, pilot);

    // Raw traffic touches as much memory as the workload, or it would measure the cache.
    Request raw = pilot.raw_request(request, {pilot.faster.value_or(pilot.slowest)});
    raw.span = std::max({request.span.value_or(pairs ? 1_MiB : Bytes{}),
                         size * request.blocks.value_or(1) * request.concurrency.value_or(1), large});
    if (pilot.wants_streams) std::tie(raw.qps, raw.threads) = std::tie(request.qps, request.threads);
    Request wide = raw;
    wide.qps = 2 * plan_for(raw, cluster, pilot.best_devices, message).settings.qps;
    wide.threads = 2 * raw.threads.value_or(1);
    // Asleep between completions, so that the load on the cores shows whether they are the limit.
    Request asleep = raw;
    if (find_transport(cluster.transport).has_events) wide.completion = asleep.completion = Completion::event;
    Request all = raw;
    all.pairs = edges_of(request, cluster);

    Request best = all;
    best.workload = request.workload;
    if (request.rails > 1U) best.threads = best.qps = std::nullopt;
    if (!is_stream(request.workload)) {
        best.span.reset();
        best.threads.reset();
    }
    if (!pairs) best.pairs = {};
    take_meaning(best, request, cluster, size);
    if (in_times) best.qps.reset();
    if (request.workload == Workload::moe)
        best.tokens = large_batch(best, request, cluster, large_exchange(pilot));
    const Bytes best_size = in_times ? size : pairs ? message : std::max(large, size);

    Experiments experiments{.edge = plan_for(raw, cluster, pilot.best_devices, message, tuning),
                            .wide = plan_for(wide, cluster, pilot.best_devices, message, tuning),
                            .asleep = plan_for(asleep, cluster, pilot.best_devices, message, tuning),
                            .together = plan_for(all, cluster, pilot.best_devices, message, tuning),
                            .given = plan_for(all, cluster, given, message, tuning),
                            .on_gpus = std::nullopt,
                            .sums = std::nullopt,
                            .copies = std::nullopt,
                            .tuned = plan_for(best, cluster, given, best_size, tuning),
                            .work = {},
                            .changes = {}};
    experiments.work = work_of(experiments.tuned);
    experiments.start_cost = pilot.start_cost;
    if (pilot.fellow) {
        raw.pairs = {*pilot.fellow};
        experiments.fellow = plan_for(raw, cluster, pilot.best_devices, message, tuning);
        experiments.slow_ends = pilot.slow_ends;
    }
    add_nic_rungs(experiments, all, request, cluster, pilot, message);
    all.gpus = request.gpus;
    if (!in_times && !all.gpus.empty())
        experiments.on_gpus = plan_for(on_rails(all, request), cluster, given, message, tuning);
    if (!in_times && !best.library) experiments.copies = copies_of(experiments, cluster, all);
    if (reduces(request.workload) && !best.library)
        experiments.sums = sums_of(experiments.tuned, cluster, all);

    experiments.changes = changes_from(best, experiments.tuned, request, cluster, size, tuning, notes);
    if (pilot.binding) name_binding(experiments.changes, *pilot.binding);
    return experiments;
}

}  // namespace wiregap
