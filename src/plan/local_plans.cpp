#include "plan/local_plans.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "workload/disk/disk.hpp"

namespace wiregap {
namespace {

void shape_copy(Plan& plan, const Request& request, const Cluster& cluster) {
    Copy copy{request.copies.empty() ? request.peer ? CopyKind::peer : CopyKind::to_gpu : request.copies[0]};
    if (touches_host(copy.kind)) copy.host = request.host_memory.value_or(HostMemory::pinned);
    GpuNumbers& numbers = plan.gpu.value().numbers;
    if (copy.kind == CopyKind::peer) {
        copy.peer = request.peer.value_or(numbers[0] == 0U ? 1 : 0);
        std::ranges::replace(numbers, std::optional(copy.peer), std::nullopt);
        for (unsigned rank = 0; rank < plan.ranks(); ++rank)
            if (const std::size_t seen = cluster.ranks[rank].gpus.size(); numbers[rank] && copy.peer >= seen)
                throw UsageError(fmt::format("there is no GPU {} to copy to: rank {} sees {}", copy.peer,
                                             rank, counted(seen, "GPU")));
        if (std::ranges::none_of(numbers, &std::optional<unsigned>::has_value))
            throw UsageError("--peer: that is the rank's own GPU; give another, or --direction within");
    }
    plan.copy = copy;
}

void shape_disk(Plan& plan, const Request& request, const Cluster& cluster, std::vector<std::string>* notes) {
    const auto note = [&](const std::string& words) {
        if (notes != nullptr && std::ranges::count(*notes, words) == 0) notes->push_back(words);
    };
    Disk disk{request.engines.at(0), request.access.value_or(Access::sequential),
              request.direct.value_or(true)};
    std::uint64_t unit = sector.count;
    plan.span = unlimited;
    for (const Rank& rank : cluster.ranks) {
        const Storage& storage = rank.storage.value();
        plan.span = std::min(plan.span, storage.size);
        disk.direct = disk.direct && storage.alignment != 0;
        if (disk.direct) unit = std::max<std::uint64_t>(unit, storage.alignment);
    }
    plan.disk = disk;
    plan.seed = request.seed.value_or(plan.seed);
    if (const Bytes asked = plan.size; asked.count % unit != 0) {
        plan.size = {std::max(asked.count / unit, 1UL) * unit};
        if (request.sizes.size() < 2 || asked == request.sizes[0])
            note(fmt::format("{} runs as {}: a request is a multiple of {} bytes here.", text(asked),
                             text(plan.size), unit));
    }
    const std::uint64_t blocks = blocks_of_a_thread(plan);
    if (blocks == 0)
        throw UsageError(
            fmt::format("the file is too short: it has {} bytes, and needs {} for each thread and rank; give "
                        "a larger file or a smaller --size",
                        plan.span.count, text(plan.size)));
    const std::uint64_t tuned =
        std::clamp((64_MiB).count / plan.size.count / plan.settings.threads, 4UL, 128UL);
    const std::uint64_t most = std::min(blocks, disk.engine == Engine::cufile_batch ? 128UL : 4096UL);
    plan.settings.depth = static_cast<unsigned>(std::min<std::uint64_t>(request.depth.value_or(tuned), most));
    if (request.depth > most)
        note(fmt::format(
            "Using depth {} at {}: {}.", most, text(plan.size),
            most == blocks ? "a thread's part of the file has no more blocks" : "the engine takes no more"));
}

void add_matrix(std::vector<Request>& variants, Request one, const Cluster& cluster) {
    const auto count = static_cast<unsigned>(cluster.ranks[0].gpus.size());
    const auto is_source = [&](unsigned gpu) {
        return one.memory.empty() || one.memory[0].number.value_or(gpu) == gpu;
    };
    one.gpus.assign(one.gpus.size(), std::nullopt);
    for (unsigned from = 0; from < count; ++from) {
        for (unsigned to = 0; to < count && is_source(from); ++to) {
            one.gpus[0] = from;
            one.peer = to;
            if (from != to) variants.push_back(one);
        }
    }
}

}  // namespace

Plan shape_local(Plan plan, const Request& request, const Cluster& cluster, std::vector<std::string>* notes) {
    is_disk(plan.workload) ? shape_disk(plan, request, cluster, notes) : shape_copy(plan, request, cluster);
    return plan;
}

std::vector<Request> variants_of(const Request& request, const Cluster& cluster) {
    if (!is_local(request.workload)) return {request};
    std::vector<Request> variants;
    for (const Engine engine : request.engines) variants.emplace_back(request).engines = {engine};
    if (is_disk(request.workload)) return variants;

    const bool has_peers = cluster.ranks[0].gpus.size() > 1;
    std::vector<CopyKind> kinds = request.copies;
    if (kinds.empty() && !request.peer)
        kinds = {CopyKind::to_gpu, CopyKind::from_gpu, CopyKind::both, CopyKind::within};
    if (request.copies.empty() && (has_peers || request.peer)) kinds.push_back(CopyKind::peer);
    for (const CopyKind kind : kinds) {
        Request one = request;
        one.copies = {kind};
        if (kind == CopyKind::peer && !request.peer && has_peers) {
            add_matrix(variants, one, cluster);
            continue;
        }
        variants.push_back(one);
        // Pageable copies take turns, so they have no `both` to speak of.
        if (kind < CopyKind::both && !request.host_memory)
            variants.emplace_back(one).host_memory = HostMemory::pageable;
    }
    return variants;
}

}  // namespace wiregap
