#include "nccl/steering.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <set>

#include "base/environment.hpp"
#include "base/strings.hpp"

namespace wiregap::nccl {

Variables steering_for(const Endpoint& endpoint, const Plan& plan) {
    if (!plan.steers || plan.transport == "shm") return {};
    Variables wanted;
    // As in wiregap's own collectives, a shorter way is for the ranks of one node among several.
    if (plan.nodes.empty())
        wanted = {{"NCCL_P2P_DISABLE", "1"},
                  {"NCCL_SHM_DISABLE", "1"},
                  {"NCCL_NVLS_ENABLE", "0"},
                  {"NCCL_MNNVL_ENABLE", "0"}};
    // Without its equals sign, a name is only a prefix.
    if (plan.transport == "tcp") {
        wanted.insert({{"NCCL_NET", "Socket"}, {"NCCL_SOCKET_IFNAME", '=' + endpoint.nic}});
        return wanted;
    }
    // The ranks of a node must see one topology, so each gets the ports of all, and takes its nearest.
    std::set<std::string> ports;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (plan.nodes.empty() || plan.shares_node({rank, endpoint.rank})) ports.insert(plan.devices[rank]);
    wanted.insert({{"NCCL_NET", "IB"}, {"NCCL_IB_HCA", fmt::format("={}", fmt::join(ports, ","))}});
    if (endpoint.hints.gid_index) wanted["NCCL_IB_GID_INDEX"] = std::to_string(*endpoint.hints.gid_index);
    if (plan.settings.traffic_class != 0) wanted["NCCL_IB_TC"] = std::to_string(plan.settings.traffic_class);
    if (plan.settings.service_level != 0) wanted["NCCL_IB_SL"] = std::to_string(plan.settings.service_level);
    return wanted;
}

std::optional<Route> steer(const Variables& wanted) {
    if (wanted.empty()) return std::nullopt;
    Route route;
    for (const auto& [name, value] : wanted) {
        // The rank's device already follows --device, or else the user's list.
        const bool names_device = value.starts_with('=');
        const std::string taken = names_device ? value : from_environment(name).value_or(value);
        set_environment(name, taken);
        const bool names_way = name == "NCCL_NET" || names_device;
        const bool is_same = lower_case(taken) == lower_case(value);
        const bool only_tunes = name.starts_with("NCCL_IB_") && !names_way;
        if (names_way || !is_same)
            route.summary += fmt::format("{}{}={}", route.summary.empty() ? "" : ", ", name, taken);
        route.strays = route.strays || (!is_same && !only_tunes);
    }
    return route;
}

}  // namespace wiregap::nccl
