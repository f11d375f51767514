#include "experiment/choices.hpp"

#include <algorithm>

#include "workload/collective/work.hpp"

namespace wiregap {
namespace {

// One thing that a workload may do otherwise than the tuned run.
struct Choice {
    RungKind kind;
    void (*adopt)(Request& so_far, const Request& wanted);
};

template <auto... options>
void adopt([[maybe_unused]] Request& so_far, [[maybe_unused]] const Request& wanted) {
    ((so_far.*options = wanted.*options), ...);
}

// In the order of RungKind. The size is no part of a request, and comes first.
constexpr std::array choices{
    Choice{RungKind::size, adopt<>},
    Choice{RungKind::tokens, adopt<&Request::tokens>},
    Choice{RungKind::skew, adopt<&Request::skew>},
    Choice{RungKind::blocks, adopt<&Request::blocks, &Request::layout, &Request::seed, &Request::access>},

    Choice{RungKind::algorithm, adopt<&Request::algorithm>},
    Choice{RungKind::shared_memory, adopt<&Request::shared_memory>},
    Choice{RungKind::chunk, adopt<&Request::chunk>},
    Choice{RungKind::depth, adopt<&Request::depth>},
    Choice{RungKind::batch, adopt<&Request::batch>},
    Choice{RungKind::streams, adopt<&Request::qps, &Request::threads>},
    Choice{RungKind::load, adopt<&Request::concurrency, &Request::vary>},
    Choice{RungKind::shared_qp, adopt<&Request::shared_qp>},
    Choice{RungKind::completion, adopt<&Request::completion>},
    Choice{RungKind::registration, adopt<&Request::registration>},
    Choice{RungKind::mtu, adopt<&Request::mtu>},
    Choice{RungKind::inline_bytes, adopt<&Request::inline_bytes>},
    Choice{RungKind::ordering, adopt<&Request::relaxed_ordering>},
    Choice{RungKind::qp_timeout, adopt<&Request::qp_timeout>},
    Choice{RungKind::huge_pages, adopt<&Request::huge_pages>},

    Choice{RungKind::engine, adopt<&Request::engines, &Request::gpus, &Request::allocation>},
    Choice{RungKind::direct_io, adopt<&Request::direct>},
    Choice{RungKind::host_memory, adopt<&Request::host_memory>},

    Choice{RungKind::gpu_path, adopt<&Request::gpu_path>},
    Choice{RungKind::transport, adopt<&Request::transport>},
    Choice{RungKind::notify, adopt<&Request::notify>},
    Choice{RungKind::library, adopt<&Request::library>},
    // Last, since a library's own threads may be what a binding starves.
    Choice{RungKind::binding, adopt<&Request::pin>},
};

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
    if (library_of(request.library).runs_on_gpu_streams) best.library = request.library;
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

void add_choices(std::vector<Rung>& rungs, Request best, const Request& request, const Cluster& cluster,
                 Bytes size, const Tuning& tuning, std::vector<std::string>& notes) {
    Request wanted = as_used(request, cluster, size);
    if (wanted.concurrency) wanted.qps = 1;  // a load has one for each thread
    for (const Choice& choice : choices) {
        choice.adopt(best, wanted);
        // Until it is cut into blocks, an operation is one request.
        Plan plan =
            plan_for(best, cluster, cluster.devices(), best.blocks ? size : size * request.blocks.value_or(1),
                     tuning, &choice == &choices.back() ? &notes : nullptr);
        if (plan != rungs.back().plan) rungs.push_back({choice.kind, std::move(plan)});
    }
}

}  // namespace wiregap
