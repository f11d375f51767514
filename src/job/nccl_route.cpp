#include <fmt/format.h>

#include <algorithm>

#include "expect/machine.hpp"
#include "job/coordinator.hpp"

namespace wiregap {
namespace {

void merge(NcclLog& all, const NcclLog& more) {
    if (more.net && all.net != "Socket") all.net = more.net;
    all.gdr = std::max(all.gdr, more.gdr);
    for (const auto count : {&NcclLog::ranks, &NcclLog::nodes, &NcclLog::local_ranks})
        all.*count = std::max(all.*count, more.*count);
    for (const auto count : {&NcclLog::via_net, &NcclLog::via_p2p, &NcclLog::via_shm})
        all.*count += more.*count;
    for (const auto flag : {&NcclLog::connected, &NcclLog::nvlink_spans_nodes})
        all.*flag = all.*flag || more.*flag;
    for (const auto set : {&NcclLog::versions, &NcclLog::algorithms})
        (all.*set).insert((more.*set).begin(), (more.*set).end());
    for (const auto& [name, host] : more.hosts) {
        NcclHost& own = all.hosts[name];
        if (host.devices.size() > own.devices.size()) own.devices = host.devices;
        own.used.insert(host.used.begin(), host.used.end());
        own.gdr = own.gdr || host.gdr;
    }
}

}  // namespace

void follow_nccl(const std::vector<Answer>& checked, const Plan& plan, const Cluster& cluster, Log& log,
                 Repeat& repeat) {
    NcclLog& all = log.nccl ? *log.nccl : log.nccl.emplace();
    std::set<std::string> algorithms;
    for (const Answer& answer : checked) {
        log.signs.insert(answer.signs.begin(), answer.signs.end());
        if (!answer.nccl) continue;
        merge(all, *answer.nccl);
        algorithms.insert(answer.nccl->algorithms.begin(), answer.nccl->algorithms.end());
    }
    Route route{algorithms.empty() ? "its own choice" : fmt::format("{}", fmt::join(algorithms, " and ")),
                {}};
    const auto add = [&](unsigned channels, std::string lane, DataPath path) {
        if (channels == 0) return;
        route.lanes.push_back(std::move(lane));
        repeat.paths.insert(path);
    };
    add(all.via_p2p, "P2P", DataPath::peer);
    add(all.via_shm, "SHM", DataPath::staged_in_node);
    add(all.via_net, "NET/" + all.net.value_or("?"),
        all.gdr == true ? DataPath::gpudirect : DataPath::staged);
    if (route.lanes.empty() && plan.ranks() > 1) repeat.paths.insert(DataPath::unseen);
    if (!route.lanes.empty()) route.summary += fmt::format(" via {}", fmt::join(route.lanes, " and "));
    // The ceiling allows for sums in NVLink's switches, and not for those in the network's.
    const bool sums_in_the_network =
        std::ranges::any_of(algorithms, [](const std::string& name) { return name.starts_with("collnet"); });
    route.strays =
        sums_in_the_network || (all.nvlink_spans_nodes && machine_of(cluster).nodes_on_nvlink == 1);
    repeat.route = std::move(route);
}

}  // namespace wiregap
