#include "diagnosis/spread.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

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
    std::optional<PortLoad> busiest;
    for (const Direction direction : {Direction::out, Direction::in})
        for (const PortLoad& load : port_loads(cluster, devices, traffic, direction))
            if (!busiest || load.transfers.size() > busiest->transfers.size()) busiest = load;
    return busiest;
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
    return fmt::format("Spread the ranks over the ports. In rank order: {}.", fmt::join(devices, ","));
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
        for (const PortRef spare : ports_of(cluster.host_of(rank)))
            if (can_replace(spare, used) && users[spare.port] < users[best.port]) best = spare;
        ++users[best.port];
        devices[rank] = device_name(best);
    }
    return sharing(cluster, devices, edges) < sharing(cluster, given, edges) ? devices : given;
}

}  // namespace wiregap
