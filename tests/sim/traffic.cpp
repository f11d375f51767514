#include "sim/traffic.hpp"

#include <numeric>

#include "sim/sysfs.hpp"
#include "workload/collective/work.hpp"
#include "workload/session.hpp"

namespace wiregap::sim {
namespace {

constexpr double round_trip = 4e-6, messages_a_core = 12e6, launch = 15e-6, reads_of_a_qp = 38;

double bytes_of(Bytes size) { return static_cast<double>(size.count); }

Way way_of(const World& world, Graph& graph, const Run& run, const Transfer& transfer, unsigned flow) {
    const Plan& plan = run.plan;
    const End from = end_of(world, run, transfer.edge.from, transfer.rail),
              to = end_of(world, run, transfer.edge.to, transfer.rail);
    if (plan.transport == "shm" || (is_collective(plan.workload) && plan.shares_node(transfer.edge))) {
        if (!from.gpu || !to.gpu || plan.gpu->staged_in_node)
            return graph.through_memory(from.node, from.gpu, to.gpu);
        return world.design.nvlink.links != 0 ? graph.over_nvlink(from.node, *from.gpu, to.node, *to.gpu)
                                              : graph.over_pcie(from.node, *from.gpu, *to.gpu);
    }
    return plan.transport == "tcp" ? graph.over_tcp(from.node, to.node) : graph.between(from, to, flow);
}

void pace_streams(const World& world, Graph& graph, std::span<Run> runs) {
    struct Stream {
        Run* run;
        Edge pair;
        std::size_t first_flow, flows;
    };
    std::vector<Flow> flows, unhindered;
    std::vector<Stream> streams;
    for (Run& run : runs)
        for (const Edge pair : is_stream(run.plan.workload) ? run.plan.pairs : std::vector<Edge>()) {
            const Settings& settings = run.plan.settings;
            const unsigned count = settings.qps * settings.threads;
            const double size = bytes_of(run.plan.size) / 1e9;
            const double most = std::min(size * messages_a_core / settings.qps,
                                         std::min(size * settings.depth / round_trip,
                                                  run.plan.workload == Workload::read ? reads_of_a_qp : 1e3));
            streams.push_back({&run, pair, flows.size(), count});
            for (unsigned flow = 0; flow < count; ++flow) {
                const unsigned rail = flow % run.plan.rails();
                flows.push_back({way_of(world, graph, run, {pair, {}, {}, rail}, flow), most});
                unhindered.push_back(run.plan.transport != world.design.rdma()
                                         ? flows.back()
                                         : Flow{graph.leaving(end_of(world, run, pair.from, rail),
                                                              end_of(world, run, pair.to, rail)),
                                                most});
            }
        }

    // A lossless fabric holds a sender back by what it could send and the way cannot take.
    const std::vector<double> rates = fair_rates(graph, flows), offered = fair_rates(graph, unhindered);
    for (const auto& [run, pair, first, count] : streams) {
        const auto sum = [first = first, count = count](const std::vector<double>& all) {
            const auto own = std::span(all).subspan(first, count);
            return std::reduce(own.begin(), own.end());
        };
        const double bytes = bytes_of(run->plan.size) * run->plan.blocks;
        const double of_nvlink =
            run->plan.transport == "shm" && run->plan.gpu && world.design.nvlink.links != 0 ? 0.83 : 1;
        run->paces[run->plan.poster(pair)].seconds = bytes / (sum(rates) * of_nvlink * 1e9);
        run->paces[pair.from].sent = bytes;
        run->paces[pair.from].paused = std::max(1 - sum(rates) / sum(offered), 0.0);
    }
}

double seconds_of_collective(const World& world, Graph& graph, Run& run) {
    const Plan& plan = run.plan;
    const Work work = work_of(plan);
    Loads loads;
    std::vector<double> messages(plan.ranks());
    for (const std::vector<Transfer>& traffic : {traffic_of(plan), work.memory})
        for (const Transfer& transfer : traffic) {
            for (unsigned flow = 0; flow < plan.settings.qps; ++flow)
                loads.add(way_of(world, graph, run, transfer, flow),
                          bytes_of(transfer.bytes) / plan.settings.qps);
            messages[transfer.edge.from] += transfer.bytes / std::max(transfer.message, 1_B);
            if (!plan.shares_node(transfer.edge) && transfer.rail == 0)
                run.paces[transfer.edge.from].sent += bytes_of(transfer.bytes);
        }
    const double sums = bytes_of(work.summed) / (plan.gpu ? 1000e9 : 20e9);
    return std::max({loads.seconds(graph), sums, plan.gpu ? launch * std::ranges::max(messages) : 0}) +
           round_trip * plan.ranks();
}

double seconds_alone(Graph& graph, const Plan& plan, const End& end) {
    const double bytes = bytes_of(plan.size);
    if (plan.workload == Workload::pingpong) return round_trip + 2 * bytes / 12e9;
    if (plan.workload == Workload::sum) return bytes / (plan.gpu ? 1000e9 : 20e9);
    if (!end.gpu) return 0;
    Loads loads;
    loads.add(graph.to_memory(end.node, *end.gpu), bytes);
    return launch + (touches_host(plan.copy.value().kind) ? loads.seconds(graph) : bytes / 1400e9);
}

}  // namespace

End end_of(const World& world, const Run& run, unsigned plan_rank, unsigned rail) {
    const unsigned rank = run.ranks[plan_rank], local = world.design.ranks_a_node();
    End end{.node = rank / local};
    const Node& node = world.nodes[end.node];
    for (unsigned nic = 0; nic < node.nics.size(); ++nic)
        if (node.nics[nic].is_present &&
            name_of_nic(world.design, node, nic) == run.plan.devices_on(rail)[plan_rank])
            end.nic = nic;
    if (run.plan.gpu_of(plan_rank))
        std::tie(end.gpu, end.is_staged) = std::pair(rank % local, run.plan.gpu->path == GpuPath::staged);
    return end;
}

void pace_native(const World& world, Graph& graph, std::span<Run> runs) {
    for (Run& run : runs) {
        const Plan& plan = run.plan;
        run.paces.assign(plan.ranks(), {});
        const double all = is_collective(plan.workload) ? seconds_of_collective(world, graph, run) : 0;
        for (unsigned rank = 0; rank < plan.ranks() && !is_stream(plan.workload); ++rank)
            if (leads(plan, rank) || all != 0)
                run.paces[rank].seconds =
                    all != 0 ? all : seconds_alone(graph, plan, end_of(world, run, rank));
    }
    pace_streams(world, graph, runs);
}

}  // namespace wiregap::sim
