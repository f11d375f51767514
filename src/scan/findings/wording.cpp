#include <fmt/format.h>

#include <algorithm>

#include "scan/findings/findings.hpp"

namespace wiregap {

std::string some_of(const std::vector<std::string>& things) {
    const std::size_t shown = things.size() > 9 ? 8 : things.size();
    return fmt::format("{}{}", fmt::join(std::span(things).first(shown), ", "),
                       shown == things.size() ? "" : fmt::format(" and {} more", things.size() - shown));
}

std::vector<unsigned> ranks_of(const Scan& scan, const std::vector<unsigned>& ports) {
    std::set<unsigned> ranks;
    for (const unsigned port : ports) ranks.insert(scan.ports[port].rank);
    return {ranks.begin(), ranks.end()};
}

std::string describe(const Record& record, const std::vector<unsigned>& ports) {
    const Scan& scan = record.scan.value();
    std::vector<std::string> devices;
    for (const unsigned port : ports)
        if (std::ranges::count(devices, scan.ports[port].device) == 0)
            devices.push_back(scan.ports[port].device);
    const std::vector<unsigned> ranks = ranks_of(scan, ports);
    return fmt::format("{} on {} (rank{} {})", fmt::join(devices, ", "),
                       name_of(record.cluster, record.cluster.host_of(ranks[0])),
                       ranks.size() == 1 ? "" : "s", fmt::join(ranks, ", "));
}

std::string describe(const Record& record, Edge ports) {
    return describe(record, std::vector{ports.from}) + " to " + describe(record, std::vector{ports.to});
}

std::string command_for(const Record& record, Edge ports, Command verb) {
    const Cluster& cluster = record.cluster;
    const Scan& scan = record.scan.value();
    const ScanPort& from = scan.ports[ports.from];
    const ScanPort& to = scan.ports[ports.to];
    std::vector<std::string> devices{from.device};
    if (from.device != to.device) {
        // One list serves every host, by local rank.
        const unsigned first = cluster.local_rank(from.rank);
        const unsigned second = cluster.local_rank(to.rank);
        if (first == second) return "";
        devices.resize(std::max(first, second) + 1, from.device);
        devices[second] = to.device;
    }
    std::string command = fmt::format("wiregap {} write {}{}--pairs {}:{} --transport {}", name(verb),
                                      record.launch, record.launch.empty() ? "" : " ", from.rank, to.rank,
                                      cluster.library.value_or(cluster.transport));
    if (crosses_links(cluster, scan)) command += fmt::format(" --device {}", fmt::join(devices, ","));
    if (from.gpu) command += " --memory cuda";
    for (const char* option : {"--link-rate", "--tclass", "--sl", "--mtu"})
        if (record.request.contains(option))
            command += fmt::format(" {} {}", option, record.request.at(option));
    return record.launcher ? fmt::format("{}  # under {}, as this run was", command, *record.launcher)
                           : command;
}

std::vector<Culprit> culprits_among(const Record& record, const std::vector<Side>& sides) {
    std::map<unsigned, std::pair<bool, bool>> directions;
    for (const Side side : sides)
        (side.sends ? directions[side.port].first : directions[side.port].second) = true;
    std::map<std::tuple<unsigned, bool, bool>, Culprit> culprits;
    for (const auto& [port, both] : directions) {
        const auto [sends, receives] = both;
        const unsigned host = record.cluster.ranks[record.scan.value().ports[port].rank].host;
        culprits.try_emplace({host, sends, receives}, Culprit{{}, sends, receives})
            .first->second.ports.push_back(port);
    }
    std::vector<Culprit> list;
    list.reserve(culprits.size());
    for (auto& [key, culprit] : culprits) list.push_back(std::move(culprit));
    return list;
}

}  // namespace wiregap
