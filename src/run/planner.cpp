#include "run/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "transport/transports.hpp"
#include "workload/collective/schedule.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

constexpr Bytes default_span = 1_MiB;
constexpr std::uint64_t most_chunks = 1U << 17U;  // a schedule holds an entry for each
constexpr std::uint64_t deepest_default = 8192;

void refuse(bool given, std::string_view option, std::string_view needs) {
    if (given) throw UsageError(fmt::format("{} applies only to {}", option, needs));
}

void check_pairs(const std::vector<Edge>& pairs, unsigned ranks) {
    for (const Edge pair : pairs) {
        if (pair.from >= ranks || pair.to >= ranks || pair.from == pair.to)
            throw UsageError(fmt::format("--pairs: {}:{} must be two different ranks from 0 to {}", pair.from,
                                         pair.to, ranks - 1));
        if (std::ranges::count(pairs, pair.from, &Edge::from) > 1 ||
            std::ranges::count(pairs, pair.to, &Edge::to) > 1)
            throw UsageError("--pairs: a rank may send to one rank and receive from one");
    }
}

void check_transport_options(const Request& request, const Transport& transport) {
    const std::string verbs = fmt::format("verbs, and the transport is {}", transport.name);
    if (!transport.has_queue_pairs) {
        refuse(request.mtu.has_value(), "--mtu", verbs);
        refuse(request.gid_index.has_value(), "--gid-index", verbs);
        refuse(request.registration == Registration::each, "--register each", verbs);
        refuse(request.use_inline.has_value(), "--inline", verbs);
        refuse(request.relaxed_ordering.has_value(), "--relaxed-ordering", verbs);
    }
    refuse(!transport.has_events && request.completion == Completion::event, "--completion event",
           "verbs and tcp");
}

unsigned within(std::uint64_t value, std::uint64_t low, std::uint64_t high) {
    return static_cast<unsigned>(std::clamp(value, low, high));
}

void size_requests(Plan& plan, const Request& request, const Transport& transport, const Tuning& tuning) {
    const std::uint64_t size = plan.size.count;
    const std::uint64_t deepest =
        within(8 * tuning.pipe.count / size, transport.tuned_depth, deepest_default);
    plan.settings.depth = request.depth.value_or(
        std::max(within(tuning.in_flight.count / size, 4, deepest), request.batch.value_or(1)));
    plan.pairs = edges_of(request, plan.ranks());
    plan.span = std::max(request.span.value_or(default_span), plan.size);
}

void size_chunks(Plan& plan, const Request& request, const Transport& transport, const Tuning& tuning) {
    plan.algorithm = request.algorithm.value_or(Algorithm::ring);
    if (plan.algorithm == Algorithm::naive_ring) {
        plan.chunk = plan.size;
        return;
    }
    // Four chunks in a rank's segment are enough to hide the sums, and very small ones cost more than they
    // hide.
    const Bytes quarter{std::bit_floor(plan.size.count / plan.ranks() / 4)};
    const Bytes smallest{divide_up(plan.size.count, most_chunks * sizeof(float)) * sizeof(float)};
    const Bytes tuned = std::max(std::clamp(quarter, 16_KiB, transport.tuned_chunk), smallest);
    plan.chunk = std::min(request.chunk.value_or(tuned), plan.size);
    if (plan.chunk < smallest)
        throw UsageError(fmt::format("--chunk {} cuts {} into more than {} chunks; give {} or more",
                                     argument(plan.chunk), text(plan.size), most_chunks, argument(smallest)));
    plan.settings.depth = request.depth.value_or(
        within(4 * tuning.pipe.count / plan.chunk.count, transport.tuned_chunks_in_flight, 1024));
}

void fit_devices(Plan& plan, const Request& request, const Cluster& cluster,
                 std::vector<std::string>& notes) {
    Settings& settings = plan.settings;
    const bool pairs = is_point_to_point(plan.workload);
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (const auto limit = cluster.port(rank, plan.devices[rank]).port->max_message)
            plan.max_message = std::min(*limit, plan.max_message.value_or(*limit));
    const Bytes message = pairs ? plan.size : plan.chunk;
    const std::uint64_t pieces = divide_up(message.count, plan.max_message.value_or(message).count);

    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        const auto [nic, port] = cluster.port(rank, plan.devices[rank]);
        if (settings.mtu > port->mtu && takes_part(plan, rank))
            throw UsageError(fmt::format("--mtu {} is more than {} has; give 256 to {}", *settings.mtu,
                                         cluster.describe(rank, plan.devices[rank]), port->mtu));
        if (!nic->max_queue || !nic->max_completions) continue;
        // A collective's lane also holds two windows of credits, and one completion queue serves both
        // directions.
        const std::uint64_t by_queue = *nic->max_queue / std::max<std::uint64_t>(pieces, pairs ? 1 : 2);
        const std::uint64_t by_completions =
            *nic->max_completions / (2 * (pieces + (pairs ? 0 : 2)) * settings.qps);
        const std::uint64_t limit = std::min(by_queue, by_completions);
        const std::string limits = fmt::format("{} holds {} requests in a queue and {} completions",
                                               nic->name, *nic->max_queue, *nic->max_completions);
        if (limit == 0)
            throw UsageError(fmt::format("{}, too few for messages of {} on {} queue pairs", limits,
                                         text(message), settings.qps));
        if (settings.depth <= limit) continue;
        settings.depth = static_cast<unsigned>(limit);
        if (request.depth)
            notes.push_back(fmt::format("Using depth {} instead of {} at {}: {}.", limit, *request.depth,
                                        text(plan.size), limits));
    }
}

}  // namespace

void check_request(const Request& request, unsigned ranks) {
    if (request.transport) check_transport_options(request, find_transport(*request.transport));
    if (request.batch && request.depth && *request.batch > *request.depth)
        throw UsageError(fmt::format("--batch {} is more than --depth {}", *request.batch, *request.depth));
    if (is_point_to_point(request.workload)) {
        refuse(request.algorithm.has_value(), "--algo", "allreduce");
        refuse(request.chunk.has_value(), "--chunk", "allreduce");
        if (request.pairs.empty() && ranks % 2 != 0)
            throw UsageError(
                fmt::format("{} runs between pairs of ranks; give an even number of ranks, or --pairs",
                            name(request.workload)));
        return check_pairs(request.pairs, ranks);
    }
    const char* const pairs = "write, read and send";
    refuse(!request.pairs.empty(), "--pairs", pairs);
    refuse(request.span.has_value(), "--span", pairs);
    refuse(request.batch.has_value(), "--batch", pairs);
    refuse(request.threads > 1U, "--threads", pairs);
    const bool naive = request.algorithm == Algorithm::naive_ring;
    refuse(naive && (request.chunk || request.depth > 1U), request.chunk ? "--chunk" : "--depth",
           "--algo ring: naive-ring sends one whole buffer at a time");
    std::vector<Bytes> sizes = request.sizes;
    if (request.chunk) sizes.push_back(*request.chunk);
    for (const Bytes size : sizes)
        if (size.count % sizeof(float) != 0)
            throw UsageError(fmt::format(
                "{} is not a whole number of floats; sizes and chunks of {} are multiples of 4 bytes",
                text(size), name(request.workload)));
}

std::vector<Edge> edges_of(const Request& request, unsigned ranks) {
    if (!request.pairs.empty()) return request.pairs;
    // Launchers put consecutive ranks on one host, so the first half to the second crosses the network.
    const bool halves = is_point_to_point(request.workload);
    std::vector<Edge> edges;
    for (unsigned rank = 0; rank < (halves ? ranks / 2 : ranks); ++rank)
        edges.push_back({rank, halves ? rank + ranks / 2 : next_in_ring(rank, ranks)});
    return edges;
}

Plan plan_for(const Request& request, const Cluster& cluster, const std::vector<std::string>& devices,
              Bytes size, const Tuning& tuning, std::vector<std::string>* notes) {
    const Transport& transport = find_transport(cluster.transport);
    check_transport_options(request, transport);
    Plan plan{.workload = request.workload,
              .transport = cluster.transport,
              .devices = devices,
              .size = size,
              .settings = {.qps = request.qps.value_or(1),
                           .threads = request.threads.value_or(1),
                           .completion = request.completion.value_or(transport.tuned_completion),
                           .registration = request.registration.value_or(Registration::once),
                           .mtu = request.mtu,
                           .use_inline = request.use_inline.value_or(true),
                           .relaxed_ordering = request.relaxed_ordering.value_or(true)}};
    const bool pairs = is_point_to_point(plan.workload);
    (pairs ? size_requests : size_chunks)(plan, request, transport, tuning);
    std::vector<std::string> unheard;
    fit_devices(plan, request, cluster, notes != nullptr ? *notes : unheard);
    // Several lists to a window, so that one is on the wire while the next is posted.
    const unsigned tuned_batch =
        within(transport.tuned_post.count / size.count, 1, std::max(plan.settings.depth / 4, 1U));
    if (pairs) plan.settings.batch = std::min(request.batch.value_or(tuned_batch), plan.settings.depth);
    return plan;
}

void check_memory(const Plan& plan, const Cluster& cluster) {
    const Bytes staging = plan.chunk * plan.settings.qps * 2 * plan.settings.depth;
    std::map<std::string, Bytes> needed;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        Bytes& sum = needed[cluster.host_of(rank).machine];
        if (takes_part(plan, rank)) sum = sum + memory_needed(plan) + staging;
    }
    for (const Host& host : cluster.hosts)
        if (host.free_memory != Bytes{} && needed[host.machine] > host.free_memory)
            throw UsageError(fmt::format(
                "{} of {} needs {} GiB of memory on {}, which has {} GiB free; give a smaller --size",
                name(plan.workload), text(plan.size), significant(needed[host.machine] / 1024_MiB), host.name,
                significant(host.free_memory / 1024_MiB)));
}

}  // namespace wiregap
