#include "evidence/ports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/strings.hpp"
#include "expect/gpu.hpp"
#include "model/fabric.hpp"
#include "model/thresholds.hpp"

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

std::optional<std::string> dead_ports(const Cluster& cluster, const Host& host) {
    const auto names = [](const std::vector<PortRef>& ports) {
        std::vector<std::string> all(ports.size());
        std::ranges::transform(ports, all.begin(), device_name);
        return all;
    };
    const auto are = [](const std::vector<std::string>& ports) {
        return fmt::format("{} {}", fmt::join(ports, ", "), ports.size() == 1 ? "is" : "are");
    };
    if (const auto down = names(ports_down_beside_gpus(host).first); !down.empty())
        return are(down) + " down beside a GPU that has no other NIC near";
    const auto count_active = [](const Host& one) {
        return std::ranges::count_if(ports_of(one), [](PortRef ref) { return ref.port->active; });
    };
    const auto active = count_active(host);
    const std::vector<PortRef> fabric = fabric_ports(host);
    for (const Host& other : cluster.hosts) {
        if (!host.is_whole() || fabric.empty() || other.gpus.size() != host.gpus.size() ||
            count_active(other) <= active)
            continue;
        // Hosts of another design have other NICs, and not only fewer.
        const std::vector<PortRef> theirs = fabric_ports(other);
        if (theirs.size() <= fabric.size() || theirs[0].nic->model != fabric[0].nic->model) continue;
        std::vector<std::string> down;
        for (const PortRef ref : ports_of(host))
            if (!ref.port->active && std::ranges::count(names(theirs), device_name(ref)) != 0)
                down.push_back(device_name(ref));
        if (!down.empty()) return fmt::format("{} down, and active on {}", are(down), other.name);
        // The names close up when a card is gone, so only its address tells which it was.
        for (const PortRef ref : theirs)
            if (!host.gpus.empty() && !ref.nic->address.empty() &&
                find_pci(host, ref.nic->address) == nullptr)
                return fmt::format("the fabric has {} where that of {} has {}, and there is no NIC at {}",
                                   counted(fabric.size(), "port"), other.name, theirs.size(),
                                   ref.nic->address);
    }
    return std::nullopt;
}

std::vector<PortRef> ports_beside(const Cluster& cluster, unsigned rank) {
    const Host& host = cluster.host_of(rank);
    const PortRef own = cluster.port(rank, cluster.ranks[rank].device);
    const auto number = cluster.ranks[rank].gpu;
    if (!number ||
        !std::ranges::any_of(cluster.versions,
                             [](const auto& entry) { return library_of(entry.first).chooses_its_path; }) ||
        cluster.steers_library || host.nics.size() < 2 * host.gpus.size())
        return {own};
    const Gpu& gpu = cluster.gpu(rank, *number);
    std::vector<PortRef> ports = fabric_ports(host);
    std::erase_if(ports, [&](PortRef ref) {
        return ref.port != own.port && !avoids_cpu(gpu.distance_to(ref.nic->name).value_or(Distance::system));
    });
    return ports;
}

std::vector<SlowPort> slow_ports(const Cluster& cluster) {
    std::set<const Port*> used;
    std::map<std::string, std::optional<BitRate>> by_model, by_name;
    const auto model_of = [](PortRef ref) {
        return fmt::format("{} {}", ref.nic->model, is_infiniband(ref.port->framing));
    };
    for (unsigned rank = 0; rank < cluster.ranks.size() && transport_of(cluster).is_rdma; ++rank) {
        if (cluster.ranks[rank].device.empty()) continue;
        for (const PortRef ref : ports_beside(cluster, rank)) {
            if (ref.nic->software || ref.nic->model.empty()) continue;
            used.insert(ref.port);
            for (auto* best : {&by_model[model_of(ref)], &by_name[model_of(ref) + device_name(ref)]})
                *best = std::max(*best, ref.port->rate);
        }
    }

    const auto is_left_out = [](const Host& host, PortRef ref) {
        return std::ranges::count(fabric_ports(host), ref.port, &PortRef::port) == 0;
    };
    // A port that was left out for being slow is still the job's, if the other hosts use theirs.
    std::vector<SlowPort> slow;
    for (const Host& host : cluster.hosts)
        for (const PortRef ref : ports_of(host)) {
            const bool is_used = used.contains(ref.port);
            const BitRate usual =
                (is_used ? by_model[model_of(ref)] : by_name[model_of(ref) + device_name(ref)])
                    .value_or(BitRate{});
            if (ref.port->active && ref.port->rate &&
                usual.bits_per_s > ref.port->rate->bits_per_s * counting_factor &&
                (is_used || is_left_out(host, ref)))
                slow.push_back({&host, ref, usual});
        }
    return slow;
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
    if (cluster.rails_apart) return given;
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
