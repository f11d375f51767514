#include "plan/rails.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/fabric.hpp"

namespace wiregap {

std::vector<std::vector<std::string>> default_rails(const Cluster& cluster, unsigned rails) {
    std::vector<std::vector<std::string>> lists;
    std::map<const Port*, unsigned> users;
    std::map<std::pair<unsigned, const Port*>, unsigned> on_rail;
    for (const Rank& rank : cluster.ranks) {
        ++users[cluster.port(static_cast<unsigned>(lists.size()), rank.device).port];
        lists.push_back({rank.device});
    }
    for (unsigned rank = 0; rank < lists.size(); ++rank) {
        std::vector<PortRef> ports = cluster.share_of(fabric_ports(cluster.host_of(rank)), rank);
        // Search from the rank's own port onwards, so that the last ranks still have a choice.
        std::rotate(ports.begin(), std::ranges::find(ports, lists[rank][0], device_name), ports.end());
        std::erase_if(ports, [&](PortRef ref) { return device_name(ref) == lists[rank][0]; });
        const auto distance = [&](PortRef ref) {
            const auto gpu = cluster.ranks[rank].gpu;
            return gpu ? cluster.gpu(rank, *gpu).distance_to(ref.nic->name).value_or(Distance::system)
                       : Distance::system;
        };
        for (unsigned rail = 1; rail < rails && !ports.empty(); ++rail) {
            // If two ranks had the same port on one rail, their traffic would never leave it.
            const auto best = std::ranges::min_element(ports, {}, [&](PortRef ref) {
                return std::tuple(distance(ref), on_rail[{rail, ref.port}], users[ref.port]);
            });
            ++on_rail[{rail, best->port}];
            ++users[best->port];
            lists[rank].push_back(device_name(*best));
            ports.erase(best);
        }
    }
    return lists;
}

void assign_rails(Cluster& cluster, const std::vector<std::vector<std::string>>& named, unsigned rails) {
    std::vector<std::vector<std::string>> lists = default_rails(cluster, rails);
    std::map<const Port*, unsigned> firsts;
    for (unsigned rank = 0; rank < lists.size(); ++rank) {
        std::vector<std::string>& list = lists[rank];
        if (!named[rank].empty()) {
            list.clear();
            for (std::size_t rail = 0; rail < rails; ++rail)
                if (const std::string& device =
                        named[rank]
                             [(std::size_t{cluster.local_rank(rank)} * rails + rail) % named[rank].size()];
                    std::ranges::count(list, device) == 0)
                    list.push_back(device);
            // Small messages take the first rail, so ranks that share their ports start on different ones.
            const auto users = [&](const std::string& device) -> unsigned& {
                return firsts[cluster.port(rank, device).port];
            };
            std::rotate(list.begin(), std::ranges::min_element(list, {}, users), list.end());
            ++users(list[0]);
        }
        if (list.size() < rails)
            throw UsageError(fmt::format(
                "--rails {}: rank {} has only {}; {}", rails, rank, fmt::join(list, ","),
                named[rank].empty() ? "its node has no other active fabric port"
                                    : "give --device so many different ports in a row for each rank"));
        cluster.ranks[rank].device = list[0];
        cluster.ranks[rank].more_rails.assign(list.begin() + 1, list.end());
    }
}

}  // namespace wiregap
