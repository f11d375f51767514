// On a rail-only fabric a port reaches only its like on the other hosts. NCCL gets round that through NVLink.
// wiregap's own collectives send from each rank's own port, so the ranks that talk must be put on one rail.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "job/placement.hpp"
#include "model/collectives.hpp"
#include "model/fabric.hpp"
#include "plan/planner.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

// The place of a rank's port among its host's.
std::size_t rail_of(const Cluster& cluster, unsigned rank) {
    const std::vector<PortRef> ports = fabric_ports(cluster.host_of(rank));
    return static_cast<std::size_t>(std::ranges::find(ports, cluster.ranks[rank].device, device_name) -
                                    ports.begin());
}

// Of every plan that the request may lead to, the pairs of ranks that talk through their ports.
std::set<Edge> network_edges(const Request& request, const Cluster& cluster) {
    const std::vector<Edge> raw = edges_of(request, cluster);
    std::set<Edge> edges(raw.begin(), raw.end());
    std::map<Algorithm, Plan> plans;
    std::vector<Bytes> sizes = request.sizes;
    if (sizes.empty() || request.command == Command::diagnose)
        sizes.push_back(default_size(request.workload));
    if (is_collective(request.workload))
        for (const Bytes size : sizes) {
            const Plan plan = plan_for(request, cluster, cluster.devices(), size);
            plans.emplace(plan.algorithm, plan);
        }
    if (request.command == Command::diagnose && !plans.empty() && request.workload != Workload::moe) {
        Plan best = plans.begin()->second;
        best.algorithm = best_algorithm(best);
        plans.emplace(best.algorithm, best);
    }
    for (const auto& [algorithm, plan] : plans)
        for (const Transfer& transfer : traffic_of(plan)) edges.insert(transfer.edge);
    // A barrier comes before a collective's iterations. It joins the first ranks of the nodes, or without
    // shared memory all ranks.
    for (unsigned rank = 1; rank < cluster.ranks.size() && !plans.empty(); ++rank)
        if (cluster.local_rank(rank) == 0 || request.shared_memory == false) edges.insert({0, rank});
    std::erase_if(edges, [&](Edge edge) {
        return request.shared_memory != false && !is_point_to_point(request.workload) &&
               cluster.ranks[edge.from].host == cluster.ranks[edge.to].host;
    });
    return edges;
}

std::optional<std::string> why_unreachable(const Ask& ask, const Request& request, const Cluster& cluster,
                                           Edge edge) {
    Request one = request_on_the_path_of(request, {edge});
    one.gpus.clear();
    one.allocation.reset();
    one.gpu_path.reset();
    one.qps = 1;
    one.qp_timeout = 15;  // all its retries then take about a second
    Coordinator coordinator(ask, cluster, Clock::now());
    const Trial trial =
        coordinator.try_out(plan_for(one, cluster, cluster.devices(), 8_B), request.timeout / 2);
    coordinator.close_all();
    return trial.failure;
}

// Each rank takes the rail of the lowest rank that it is joined to.
std::vector<std::string> on_common_rails(const Cluster& cluster, const std::set<Edge>& edges) {
    std::vector<unsigned> leader(cluster.ranks.size());
    std::iota(leader.begin(), leader.end(), 0U);
    for (bool has_changed = true; std::exchange(has_changed, false);)
        for (const auto [from, to] : edges)
            if (leader[from] != leader[to]) {
                leader[from] = leader[to] = std::min(leader[from], leader[to]);
                has_changed = true;
            }
    std::vector<std::string> devices = cluster.devices();
    for (unsigned rank = 0; rank < devices.size(); ++rank) {
        const std::vector<PortRef> ports = fabric_ports(cluster.host_of(rank));
        if (const std::size_t rail = rail_of(cluster, leader[rank]); rail < ports.size())
            devices[rank] = device_name(ports[rail]);
    }
    return devices;
}

}  // namespace

void keep_to_rails(const Ask& ask, const Request& given, Cluster& cluster, std::vector<std::string>& notes) {
    const Request request = as_placed(given, cluster);
    if (!transport_of(cluster).has_queue_pairs || cluster.library || request.library || request.rails > 1U ||
        !request.devices.empty() || cluster.hosts.size() < 2 || fabric_ports(cluster.hosts[0]).size() < 2 ||
        is_local(request.workload) || request.workload == Workload::sum)
        return;
    std::vector<std::size_t> rails(cluster.ranks.size());
    for (unsigned rank = 0; rank < rails.size(); ++rank) rails[rank] = rail_of(cluster, rank);
    const std::set<Edge> edges = network_edges(request, cluster);
    const auto crossing = std::ranges::find_if(edges, [&](Edge edge) {
        return rails[edge.from] != rails[edge.to] &&
               cluster.ranks[edge.from].host != cluster.ranks[edge.to].host;
    });
    if (crossing == edges.end() || !why_unreachable(ask, request, cluster, *crossing)) return;

    // A dead port fails on its own rail too, and the run itself will name it.
    const auto [from, to] = *crossing;
    for (const auto& [own, other] : {std::pair(from, to), {to, from}}) {
        Cluster along = cluster;
        const std::vector<PortRef> ports = fabric_ports(cluster.host_of(other));
        if (rails[own] >= ports.size()) return;
        along.ranks[other].device = device_name(ports[rails[own]]);
        if (why_unreachable(ask, request, along, *crossing)) return;
    }
    notes.push_back(fmt::format(
        "{} does not reach {}, and both reach their own rails. So ranks that talk to each other share a "
        "rail, which may leave ports idle.",
        cluster.describe(from, cluster.ranks[from].device), cluster.describe(to, cluster.ranks[to].device)));
    const std::vector<std::string> devices = on_common_rails(cluster, edges);
    for (unsigned rank = 0; rank < devices.size(); ++rank) cluster.ranks[rank].device = devices[rank];
    cluster.rails_apart = true;
}

}  // namespace wiregap
