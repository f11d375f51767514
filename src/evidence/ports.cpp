#include "evidence/ports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/strings.hpp"
#include "expect/gpu.hpp"
#include "model/fabric.hpp"

namespace wiregap {
namespace {

std::size_t sharing(const Cluster& cluster, const std::vector<std::string>& devices,
                    const std::vector<Edge>& edges) {
    const auto port = most_shared_port(cluster, devices, edges);
    return port ? port->transfers.size() : 0;
}

bool can_replace(PortRef spare, PortRef used) {
    return spare.port->active && spare.port->framing == used.port->framing &&
           spare.nic->software == used.nic->software &&
           (used.nic->software || spare.port->rate >= used.port->rate);
}

}  // namespace

std::optional<PortLoad> most_shared_port(const Cluster& cluster, const std::vector<std::string>& devices,
                                         const std::vector<Edge>& edges) {
    std::vector<Transfer> traffic(edges.size());
    std::ranges::transform(edges, traffic.begin(), [](Edge edge) { return Transfer{edge, {}, {}}; });
    // A pair inside the device spares the wire, but takes its share of the NIC and its slot.
    std::map<const Port*, std::vector<Transfer>> inside;
    for (const Transfer& transfer : traffic)
        if (const Path path = path_of(cluster, devices, transfer.edge);
            !path.leaves_device && is_rdma(path.framing))
            inside[path.sender.port].push_back(transfer);
    std::optional<PortLoad> busiest;
    for (const Direction direction : {Direction::out, Direction::in}) {
        for (PortLoad load :
             port_loads(cluster, {.transport = {}, .devices = devices, .size = {}}, traffic, direction)) {
            std::ranges::copy(inside[cluster.port(load.rank, load.device).port],
                              std::back_inserter(load.transfers));
            if (!busiest || load.transfers.size() > busiest->transfers.size()) busiest = load;
        }
    }
    return busiest;
}

Distance distance_between(const Cluster& cluster, Edge edge) {
    const Gpu& from = cluster.gpu(edge.from, cluster.ranks[edge.from].gpu.value());
    const Gpu& to = cluster.gpu(edge.to, cluster.ranks[edge.to].gpu.value());
    return &from == &to || nvlink_rate(from, to) ? Distance::nvlink
                                                 : from.distance_to(to.name).value_or(Distance::one_switch);
}

std::pair<std::vector<PortRef>, std::vector<std::string>> ports_down_beside_gpus(const Host& host) {
    const std::vector<PortRef> fabric = fabric_ports(host);
    std::vector<PortRef> down;
    std::vector<std::string> gpus;
    for (const Gpu& gpu : host.gpus) {
        const auto is_near = [&](PortRef ref) {
            return avoids_cpu(gpu.distance_to(ref.nic->name).value_or(Distance::system));
        };
        if (fabric.empty() || std::ranges::any_of(fabric, is_near)) continue;
        for (const PortRef ref : ports_of(host)) {
            const bool is_alike = ref.port->framing == Framing::rdma ||
                                  is_infiniband(ref.port->framing) == is_infiniband(fabric[0].port->framing);
            if (ref.port->active || ref.port->awaits_manager || !is_near(ref) || !is_alike) continue;
            if (std::ranges::count(down, ref.port, &PortRef::port) == 0) down.push_back(ref);
            gpus.push_back(gpu.name);
            break;
        }
    }
    return {down, gpus};
}

bool are_unlike(PortRef a, PortRef b) {
    return a.nic->model != b.nic->model || is_infiniband(a.port->framing) != is_infiniband(b.port->framing);
}

std::optional<std::string> unlike_ports(const Cluster& cluster, const Plan& plan) {
    const PortRef first = cluster.port(0, plan.devices[0]);
    const auto words = [&](unsigned rank, PortRef ref) {
        return fmt::format("{} is {} at {}", cluster.describe(rank, device_name(ref)),
                           is_infiniband(ref.port->framing) ? "InfiniBand" : "Ethernet",
                           text(ref.port->rate.value_or(BitRate{})));
    };
    for (unsigned rail = 0; rail < plan.rails(); ++rail) {
        for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
            const PortRef ref = cluster.port(rank, plan.devices_on(rail)[rank]);
            if (!ref.nic->software && !first.nic->software && ref.port->rate && first.port->rate &&
                (ref.port->rate != first.port->rate ||
                 is_infiniband(ref.port->framing) != is_infiniband(first.port->framing)))
                return words(0, first) + ", but " + words(rank, ref);
        }
    }
    return std::nullopt;
}

std::optional<std::string> uneven_nodes(const Cluster& cluster, const std::vector<std::string>& devices) {
    std::vector<std::set<std::string>> used(cluster.ranks.size());
    for (unsigned rank = 0; rank < devices.size(); ++rank)
        used[cluster.ranks[rank].node].insert(devices[rank]);
    std::erase(used, std::set<std::string>());
    const auto [fewest, most] = std::ranges::minmax_element(used, {}, &std::set<std::string>::size);
    if (fewest->size() == most->size()) return std::nullopt;
    return fmt::format("Node {} uses {} where node {} uses {}", fewest - used.begin(),
                       counted(fewest->size(), "port"), most - used.begin(), most->size());
}

std::optional<PortRef> degraded_port(const Cluster& cluster, const std::vector<std::string>& devices,
                                     const PortLoad& shared) {
    const PortRef used = cluster.port(shared.rank, shared.device);
    const unsigned host = cluster.ranks[shared.rank].host;
    std::set<std::string> in_use;
    for (unsigned rank = 0; rank < devices.size(); ++rank)
        if (cluster.ranks[rank].host == host) in_use.insert(devices[rank]);
    std::vector<PortRef> slower = ports_of(cluster.hosts[host]);
    std::erase_if(slower, [&](PortRef ref) {
        return !ref.port->active || used.nic->model.empty() || ref.nic->model != used.nic->model ||
               ref.port->framing != used.port->framing || ref.port->rate >= used.port->rate ||
               in_use.contains(device_name(ref));
    });
    // It may be meant for storage. But not if the ranks divide evenly over the ports only with it.
    const auto ranks = static_cast<std::size_t>(std::ranges::count(cluster.ranks, host, &Rank::host));
    const bool is_missed = ranks % in_use.size() != 0 && ranks % (in_use.size() + slower.size()) == 0;
    return is_missed ? std::optional(slower.front()) : std::nullopt;
}

std::vector<unsigned> ranks_on(const PortLoad& port, const Cluster& cluster,
                               const std::vector<std::string>& devices) {
    std::vector<unsigned> ranks;
    for (unsigned rank = 0; rank < devices.size(); ++rank)
        if (cluster.ranks[rank].host == cluster.ranks[port.rank].host && devices[rank] == port.device)
            ranks.push_back(rank);
    return ranks;
}

std::string spread_remedy(const std::vector<std::string>& devices) {
    return fmt::format("Spread the ranks over the ports. In rank order, as for --device: {}.",
                       fmt::join(devices, ","));
}

std::vector<std::string> spread_over_idle_ports(const Cluster& cluster, const std::vector<Edge>& edges) {
    std::vector<std::string> given = cluster.devices();
    std::vector<std::string> devices = given;
    // The first rank on each port stays. Each of the others then takes the port with the fewest users.
    std::map<const Port*, unsigned> users;
    std::vector<unsigned> movable;
    for (unsigned rank = 0; rank < given.size(); ++rank)
        if (!users.emplace(cluster.port(rank, given[rank]).port, 1).second) movable.push_back(rank);
    for (const unsigned rank : movable) {
        const PortRef used = cluster.port(rank, given[rank]);
        if (!is_rdma(used.port->framing)) return given;  // the routing table picks tcp's port
        PortRef best = used;
        std::vector<PortRef> spares = ports_of(cluster.host_of(rank));
        std::erase_if(spares, [&](PortRef spare) { return !can_replace(spare, used); });
        for (const PortRef spare : cluster.share_of(spares, rank))
            if (users[spare.port] < users[best.port]) best = spare;
        ++users[best.port];
        devices[rank] = device_name(best);
    }
    return sharing(cluster, devices, edges) < sharing(cluster, given, edges) ? devices : given;
}

}  // namespace wiregap
