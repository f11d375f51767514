#include <algorithm>
#include <bit>

#include "evidence/ports.hpp"
#include "experiment/choices.hpp"
#include "experiment/design.hpp"

namespace wiregap {
namespace {

// Large enough that the launch of a copy vanishes, even on NVLink.
constexpr Bytes large_copy = 256_MiB, peer_message = 64_MiB;

}  // namespace

std::vector<Rung> rungs_without_a_nic(const Request& request, const Cluster& cluster,
                                      std::vector<std::string>& notes) {
    const bool is_among_gpus = !request.gpus.empty() &&
                               std::ranges::all_of(request.gpus, &std::optional<unsigned>::has_value) &&
                               transport_of(cluster).shares_memory && !is_in_times(request.workload);
    if (!is_local(request.workload) && !is_among_gpus) return {};

    std::vector<Rung> rungs;
    Request best;
    best.workload = request.workload;
    const auto plan = [&](const Request& of, Bytes size) {
        return plan_for(of, cluster, cluster.devices(), size);
    };
    const auto size_or = [&](Bytes usual) { return request.sizes.empty() ? usual : request.sizes[0]; };
    Bytes large = std::max(size_or(large_copy), large_copy), size = size_or(large_copy);

    if (is_disk(request.workload)) {
        const bool has_uring = std::ranges::count(cluster.engines, Engine::uring) != 0;
        const Plan own = plan(request, size_or(4_KiB));
        best.engines = {has_uring ? Engine::uring : Engine::sync};
        best.threads = std::max(request.threads.value_or(1), has_uring || own.span < 64_MiB ? 1U : 8U);
        const Bytes share = own.span / own.ranks() / *best.threads;
        large = std::max(own.size, std::min(1_MiB, {std::bit_floor(share.count)}));
        size = size_or(large);
    } else if (is_local(request.workload)) {
        std::tie(best.gpus, best.copies, best.peer) = std::tie(request.gpus, request.copies, request.peer);
    } else {
        const std::vector<Edge> pairs = edges_of(request, cluster);
        best = request_on_the_path_of(
            request,
            {std::ranges::max(pairs, {}, [&](Edge pair) { return distance_between(cluster, pair); })});
        best.gpu_path.reset();
        best.allocation.reset();
        if (is_stream(request.workload)) best.workload = request.workload;
        rungs.push_back({RungKind::peer_copy, plan(best, peer_message)});
        best.pairs = pairs;
        if (pairs.size() > 1) rungs.push_back({RungKind::all_peer_copies, plan(best, peer_message)});
        if (is_collective(request.workload)) {
            best.workload = request.workload;
            best.pairs.clear();
            take_meaning(best, request, cluster, size);
            if (request.workload == Workload::moe)
                best.tokens = large_batch(best, request, cluster, large_copy);
        } else {
            large = peer_message;
            size = size_or(large);
        }
    }
    rungs.push_back({RungKind::tuned, plan(best, large)});
    add_choices(rungs, best, request, cluster, size, {}, notes);
    return rungs;
}

}  // namespace wiregap
