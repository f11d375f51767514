#include <fmt/format.h>

#include <algorithm>

#include "scan/findings/findings.hpp"

namespace wiregap {
namespace {

// Its GPUs and scanned ports, and how near each GPU is to its NIC.
std::string topology_of(const Host& host, std::size_t ports) {
    std::map<std::string_view, unsigned> distances;
    for (const Gpu& gpu : host.gpus)
        if (const auto distance = gpu.distance_to(std::string(names_in(gpu.nic.value_or("?")).at(0))))
            ++distances[name(*distance)];
    std::string words = counted(ports, "port") + " and " + counted(host.gpus.size(), "GPU");
    for (const auto& [distance, count] : distances) words += fmt::format(", {} at {}", count, distance);
    return words;
}

}  // namespace

std::vector<Finding> mismatch_findings_of(const Cluster& cluster, const Scan& scan) {
    // By what is compared, then by its value.
    std::map<std::string, std::map<std::string, std::vector<const ScanPort*>>> groups;
    std::map<unsigned, std::vector<const ScanPort*>> by_host;
    for (const auto* list : {&scan.ports, &scan.down})
        for (const ScanPort& port : *list) by_host[cluster.ranks[port.rank].host].push_back(&port);
    for (const auto& [host, ports] : by_host)
        groups["topology"][topology_of(cluster.hosts[host], ports.size())].push_back(ports[0]);
    for (const ScanPort& own : scan.ports) {
        const auto [nic, port] = cluster.port(own.rank, own.device);
        for (const auto& [what, value] :
             {std::pair("model", nic->model),
              {"firmware", nic->firmware},
              {"MTU", std::to_string(port->mtu)},
              {"link rate", port->rate ? text(*port->rate) : ""},
              {"PCIe link", nic->pcie.empty() ? ""
                                              : fmt::format("{:g} GT/s x{}", nic->pcie.back().gigatransfers,
                                                            nic->pcie.back().width)}})
            if (!value.empty()) groups[what][value].push_back(&own);
    }
    std::vector<Finding> findings;
    for (const auto& [what, values] : groups) {
        if (values.size() < 2) continue;
        const auto size = [](const auto& entry) { return entry.second.size(); };
        const auto usual = std::ranges::max_element(values, {}, size);
        const bool is_tie = std::ranges::count(values, size(*usual), size) > 1;
        std::set<unsigned> ranks;
        std::vector<std::string> odd;
        for (const auto& [value, ports] : values) {
            if (value == usual->first && !is_tie) continue;
            std::vector<std::string> names;
            for (const ScanPort* port : ports) {
                if (!is_tie) ranks.insert(port->rank);
                names.push_back(what == "topology"
                                    ? fmt::format("{} (rank {})",
                                                  name_of(cluster, cluster.host_of(port->rank)), port->rank)
                                    : describe(cluster, *port));
            }
            odd.push_back(fmt::format("{} for {}", value, some_of(names)));
        }
        findings.push_back(causes::mixed_or_mismatched_nics.finding(
            Severity::note, {ranks.begin(), ranks.end()},
            fmt::format("The {} {} {}.", what, is_tie ? "differs:" : "is mostly " + usual->first + ", but",
                        fmt::join(odd, "; ")),
            "Unless that is meant, make them alike: a job runs at the pace of its slowest port."));
    }
    return findings;
}

}  // namespace wiregap
