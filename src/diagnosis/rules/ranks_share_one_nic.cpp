// ranks-share-one-nic: several edges cross one port while another of its kind is idle.
//
// A note, because the idle port may be on another network: `diagnose` tries it. Sharing is by design where
// ranks outnumber ports, and slower ports or those of another link layer are no spares.

#include <fmt/format.h>

#include "diagnosis/rules/rule.hpp"
#include "diagnosis/spread.hpp"

namespace wiregap {

Ruling check_shared_port(const Record& record) {
    const Cluster& cluster = record.cluster;
    std::vector<Edge> edges;
    for (const EdgeInUse& use : paths_in_use(record)) edges.push_back(use.edge);
    const auto port = most_shared_port(cluster, cluster.devices(), edges);
    if (!port) return Unknown{};
    const std::vector<std::string> spread = spread_over_idle_ports(cluster, edges);
    if (spread == cluster.devices()) return Clear{};
    return Finding{
        .rule = {},
        .ranks = ranks_on(*port, cluster, cluster.devices()),
        .evidence = fmt::format("{} edges use {} while other ports are idle.", port->transfers.size(),
                                cluster.describe(port->rank, port->device)),
        .remedy = spread_remedy(spread)};
}

}  // namespace wiregap
