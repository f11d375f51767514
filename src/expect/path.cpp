#include "expect/path.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "expect/formulas.hpp"
#include "expect/gpu.hpp"
#include "model/fabric.hpp"

namespace wiregap {
namespace {

unsigned rank_at(Edge edge, Direction direction) { return direction == Direction::out ? edge.from : edge.to; }

// GPUDirect traffic does not cross a link that the NIC and the GPU both hang under.
bool turns_below(const PcieLink& link, const Cluster& cluster, const Plan& plan, unsigned rank) {
    const auto number = plan.gpu_of(rank);
    return number && plan.gpu->path != GpuPath::staged &&
           std::ranges::count(cluster.gpu(rank, *number).pcie, link.address, &PcieLink::address) != 0;
}

double efficiency_of(const Path& path, const Plan& plan, const Transfer& transfer) {
    return packet_efficiency(path.framing, std::min(path.mtu, plan.settings.mtu.value_or(path.mtu)),
                             transfer.message);
}

Seconds time_on_wire(const Cluster& cluster, const Plan& plan, const Transfer& transfer) {
    const Path path = path_of(cluster, plan, transfer);
    return path.rating ? transfer.bytes / (in_bytes(*path.rating) * efficiency_of(path, plan, transfer))
                       : Seconds{};
}

}  // namespace

Path path_of(const Cluster& cluster, const std::vector<std::string>& devices, Edge edge) {
    Path path{cluster.port(edge.from, devices.at(edge.from)), cluster.port(edge.to, devices.at(edge.to))};
    const Port& a = *path.sender.port;
    const Port& b = *path.receiver.port;
    // Two ends agree on the kind of address that both have, which is the one with the longer headers.
    path.framing =
        packet_efficiency(a.framing, 1024) < packet_efficiency(b.framing, 1024) ? a.framing : b.framing;
    path.mtu = std::min(a.mtu, b.mtu);
    path.best_mtu = std::min(a.best_mtu, b.best_mtu);

    // The kernel turns tcp between two local addresses around before it reaches a NIC.
    const bool same_host = cluster.ranks.at(edge.from).host == cluster.ranks.at(edge.to).host;
    const bool loopback = same_host && !is_rdma(path.framing);
    path.leaves_device = !loopback && &a != &b;
    path.software = loopback || path.sender.nic->software || path.receiver.nic->software;
    if (path.leaves_device && !path.software && a.rate && b.rate) path.reported = std::min(*a.rate, *b.rate);
    if (path.leaves_device || loopback) path.rating = cluster.link_rate ? cluster.link_rate : path.reported;

    for (const Nic* nic : {path.sender.nic, path.receiver.nic})
        for (const PcieLink& link : nic->pcie)
            if (!loopback &&
                (!path.narrowest || pcie_payload_rate(link) < pcie_payload_rate(*path.narrowest)))
                path.narrowest = link;
    return path;
}

Path path_of(const Cluster& cluster, const Plan& plan, const Transfer& transfer) {
    return path_of(cluster, plan.devices_on(transfer.rail), transfer.edge);
}

std::vector<PortLoad> port_loads(const Cluster& cluster, const Plan& plan,
                                 const std::vector<Transfer>& traffic, Direction direction) {
    std::map<const Port*, std::size_t> index;
    std::vector<PortLoad> loads;
    for (const Transfer& transfer : traffic) {
        if (!path_of(cluster, plan, transfer).leaves_device) continue;
        const std::vector<std::string>& devices = plan.devices_on(transfer.rail);
        const unsigned rank = rank_at(transfer.edge, direction);
        const auto [entry, added] = index.emplace(cluster.port(rank, devices[rank]).port, loads.size());
        if (added) loads.push_back({rank, devices[rank], {}});
        loads[entry->second].transfers.push_back(transfer);
    }
    return loads;
}

std::vector<PortUse> port_uses(const Cluster& cluster, const Plan& plan,
                               const std::vector<Transfer>& traffic) {
    std::map<std::pair<unsigned, const Port*>, PortUse> uses;
    const auto use_of = [&](unsigned rank, const std::string& device) -> PortUse& {
        return uses
            .try_emplace({cluster.ranks[rank].host, cluster.port(rank, device).port}, PortUse{rank, device})
            .first->second;
    };
    const auto joins = [&](unsigned rank) {
        return plan.pairs.empty() || std::ranges::any_of(plan.pairs, [&](Edge pair) {
                   return pair.from == rank || pair.to == rank;
               });
    };
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        for (unsigned rail = 0; rail < plan.rails() && joins(rank); ++rail)
            use_of(rank, plan.devices_on(rail)[rank]).ranks.push_back(rank);
    bool crosses = false;
    for (const Direction direction : {Direction::out, Direction::in}) {
        for (const PortLoad& load : port_loads(cluster, plan, traffic, direction)) {
            PortUse& use = use_of(load.rank, load.device);
            Seconds time{};
            for (const Transfer& transfer : load.transfers) {
                time += time_on_wire(cluster, plan, transfer);
                (direction == Direction::out ? use.sent : use.received).count += transfer.bytes.count;
                if (direction == Direction::out)
                    use.on_the_wire.count += static_cast<std::uint64_t>(
                        real(transfer.bytes.count) /
                        efficiency_of(path_of(cluster, plan, transfer), plan, transfer));
            }
            if (time != Seconds{}) use.busy = std::max(time, use.busy.value_or(time));
            crosses = true;
        }
    }
    if (!crosses) return {};
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (cluster.local_rank(rank) == 0 && is_rdma(cluster.port(rank, plan.devices[rank]).port->framing))
            for (const PortRef ref : fabric_ports(cluster.host_of(rank))) use_of(rank, device_name(ref));
    std::vector<PortUse> list;
    list.reserve(uses.size());
    for (auto& [key, use] : uses) list.push_back(std::move(use));
    // Shorter names first, so that mlx5_10 follows mlx5_9.
    std::ranges::sort(list, {}, [&](const PortUse& use) {
        return std::tuple(cluster.ranks[use.rank].host, use.device.size(), use.device);
    });
    return list;
}

std::optional<PcieLoad> busiest_pcie_link(const Cluster& cluster, const Plan& plan,
                                          const std::vector<Transfer>& traffic) {
    std::map<std::tuple<unsigned, std::string, Direction>, Seconds> times;
    std::optional<PcieLoad> busiest;
    for (const Transfer& transfer : traffic) {
        if (!path_of(cluster, plan, transfer).narrowest) continue;
        for (const Direction direction : {Direction::out, Direction::in}) {
            const unsigned rank = rank_at(transfer.edge, direction);
            for (const PcieLink& link : cluster.port(rank, plan.devices_on(transfer.rail)[rank]).nic->pcie) {
                if (turns_below(link, cluster, plan, rank)) continue;
                Seconds& time = times[{cluster.ranks[rank].host, card_of(link), direction}];
                time += transfer.bytes / pcie_payload_rate(link);
                if (!busiest || time > busiest->time) busiest = PcieLoad{link, time};
            }
        }
    }
    return busiest;
}

std::optional<ByteRate> ceiling_of(const Cluster& cluster, const Plan& plan,
                                   const std::vector<Transfer>& traffic) {
    if (cluster.library_strays && plan.transport == cluster.library) return std::nullopt;
    // Over an unrated software network, a GPU's PCIe link would be a uselessly high ceiling.
    const auto is_unrated_software = [&](const Transfer& transfer) {
        const Path path = path_of(cluster, plan, transfer);
        return path.software && !path.rating;
    };
    if (plan.gpu && !transport_of(plan).shares_memory && !transport_of(cluster).shares_memory &&
        std::ranges::any_of(traffic, is_unrated_software))
        return std::nullopt;
    Seconds longest = time_on_devices(cluster, plan, traffic);
    for (const Transfer& transfer : traffic)
        longest = std::max(longest, time_on_wire(cluster, plan, transfer));
    for (const Direction direction : {Direction::out, Direction::in}) {
        for (const PortLoad& load : port_loads(cluster, plan, traffic, direction)) {
            Seconds time{};
            for (const Transfer& transfer : load.transfers) time += time_on_wire(cluster, plan, transfer);
            longest = std::max(longest, time);
        }
    }
    if (const auto pcie = busiest_pcie_link(cluster, plan, traffic)) longest = std::max(longest, pcie->time);
    if (longest == Seconds{}) return std::nullopt;
    // A pingpong's two directions take turns.
    return logical_bytes(plan) / (plan.workload == Workload::pingpong ? 2 * longest : longest);
}

}  // namespace wiregap
