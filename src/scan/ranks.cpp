#include "scan/ranks.hpp"

namespace wiregap {

Ask among(const ScanRanks& job, std::vector<unsigned> ranks) {
    return [&job, ranks = std::move(ranks)](const OrderFor& order_for) {
        Orders orders;
        for (unsigned plan_rank = 0; plan_rank < ranks.size(); ++plan_rank) {
            Order& order = orders.emplace_back(ranks[plan_rank], order_for(plan_rank)).second;
            order.may_fail = true;
            order.plan_rank = plan_rank;
        }
        return job.ask(std::move(orders));
    };
}

Cluster cluster_of_ports(const Cluster& whole, const Scan& scan, const std::vector<unsigned>& ports) {
    Cluster part{.transport = whole.transport,
                 .hosts = {},
                 .ranks = {},
                 .link_rate = whole.link_rate,
                 .library = whole.library,
                 .traffic_class = whole.traffic_class,
                 .service_level = whole.service_level,
                 .library_strays = whole.library_strays,
                 .why_staged = whole.why_staged,
                 .why_staged_in_node = whole.why_staged_in_node};
    std::map<unsigned, unsigned> hosts;
    for (const unsigned port : ports) {
        Rank rank = whole.ranks[scan.ports[port].rank];
        const auto [host, is_new] = hosts.try_emplace(rank.host, hosts.size());
        if (is_new) part.hosts.push_back(whole.hosts[rank.host]);
        rank.node = rank.host = host->second;
        std::tie(rank.device, rank.gpu) = std::tie(scan.ports[port].device, scan.ports[port].gpu);
        part.ranks.push_back(std::move(rank));
    }
    return part;
}

}  // namespace wiregap
