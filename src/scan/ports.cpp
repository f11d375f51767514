#include "scan/ports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/fabric.hpp"
#include "probe/cpus.hpp"

namespace wiregap {
namespace {

// "mlx5_0" stands for its first active port.
std::optional<PortRef> find_port(const Host& host, const std::string& wanted) {
    std::optional<PortRef> found;
    for (const PortRef ref : ports_of(host))
        if ((wanted == ref.nic->name || wanted == port_name(ref)) &&
            (!found || (!found->port->active && ref.port->active)))
            found = ref;
    return found;
}

// A port that is down or has lost speed no longer looks like one of the fabric's, so the other hosts decide.
struct UsualPorts {
    std::set<std::string> names;
    std::size_t count = 0;  // of the median host
};

std::size_t count_working(const Host& host, const std::set<std::string>& usual) {
    const std::vector<PortRef> fabric = fabric_ports(host);
    return static_cast<std::size_t>(std::ranges::count_if(ports_of(host), [&](PortRef ref) {
        return ref.port->active && (usual.contains(device_name(ref)) ||
                                    std::ranges::count(fabric, ref.port, &PortRef::port) != 0);
    }));
}

UsualPorts usual_ports(const Cluster& cluster) {
    std::map<std::string, std::size_t> hosts_with;
    std::size_t hosts = 0;
    for (const Host& host : cluster.hosts) {
        const std::vector<PortRef> ports = fabric_ports(host);
        for (const PortRef ref : ports) ++hosts_with[device_name(ref)];
        if (!ports.empty()) ++hosts;
    }
    UsualPorts usual;
    for (const auto& [name, count] : hosts_with)
        if (2 * count >= hosts) usual.names.insert(name);
    std::vector<std::size_t> counts;
    for (const Host& host : cluster.hosts)
        if (const std::size_t count = count_working(host, usual.names); count != 0) counts.push_back(count);
    std::ranges::sort(counts);
    usual.count = counts.empty() ? 0 : counts[counts.size() / 2];
    return usual;
}

std::vector<std::string> default_ports(const Cluster& cluster, unsigned rank, const UsualPorts& usual) {
    const Host& host = cluster.host_of(rank);
    const std::vector<PortRef> fabric = fabric_ports(host);
    // A host with its full count may only have been cabled on other ports.
    const bool is_short = count_working(host, usual.names) < usual.count;
    std::vector<std::string> names;
    for (const PortRef ref : ports_of(host)) {
        if (!is_rdma(ref.port->framing) && ref.port->active) return {default_device(cluster, rank)};

        const bool is_missed = usual.names.contains(device_name(ref)) && (ref.port->active || is_short);
        if (is_missed || std::ranges::count(fabric, ref.port, &PortRef::port) != 0)
            names.push_back(device_name(ref));
    }
    return names;
}

// A prefix also selects ports that were never cabled, so one that is down counts only if it is active on at
// least half of the hosts.
std::vector<std::string> cabled_ports(const Cluster& cluster, const Host& host,
                                      const std::set<std::string>& selected) {
    std::vector<std::string> names;
    for (const PortRef ref : ports_of(host)) {
        const std::string name = device_name(ref);
        const auto has_it_active = [&](const Host& other) {
            const auto found = find_port(other, name);
            return found && found->port->active;
        };
        if (selected.contains(name) &&
            (ref.port->active ||
             2 * std::ranges::count_if(cluster.hosts, has_it_active) >= std::ssize(cluster.hosts)))
            names.push_back(name);
    }
    return names;
}

// Of the GPUs that the rank sees, the one nearest to the device, and how far that is. With no GPU, nothing is
// far.
std::pair<Distance, std::optional<unsigned>> nearest_gpu(const Cluster& cluster, unsigned rank,
                                                         const std::string& device) {
    const Rank& own = cluster.ranks[rank];
    if (!own.gpu) return {};
    const auto unfitness = [&](unsigned number) {
        const Gpu& gpu = cluster.gpu(rank, number);
        return std::tuple(gpu.distance_to(cluster.port(rank, device).nic->name).value_or(Distance::system),
                          gpu.nic != device, number != own.gpu);
    };
    unsigned best = 0;
    for (unsigned number = 1; number < own.gpus.size(); ++number)
        if (unfitness(number) < unfitness(best)) best = number;
    return {std::get<Distance>(unfitness(best)), best};
}

// A port would look slow if the job has no GPU as near to it as to the host's other ports, so it is left out.
void give_gpus(Record& record) {
    const Cluster& cluster = record.cluster;
    std::vector<ScanPort>& ports = record.scan.value().ports;
    const auto remoteness = [&](const ScanPort& port) {
        const Distance distance = nearest_gpu(cluster, port.rank, port.device).first;
        return std::pair(!avoids_cpu(distance), distance == Distance::system);
    };
    std::map<unsigned, std::pair<bool, bool>> least;  // by host
    for (ScanPort& port : ports) {
        port.gpu = nearest_gpu(cluster, port.rank, port.device).second;
        auto& own = least.try_emplace(cluster.ranks[port.rank].host, remoteness(port)).first->second;
        own = std::min(own, remoteness(port));
    }
    if (const auto far = std::erase_if(ports, [&](const ScanPort& port) {
            return remoteness(port) > least[cluster.ranks[port.rank].host];
        }))
        record.notes.push_back(
            fmt::format("This scan leaves out {}, near which the job has no GPU.", counted(far, "port")));
}

// Deals the ports evenly to ranks that are bound near them, since a far rank would make a port look slow.
std::vector<ScanPort> share_out(const Cluster& cluster, const std::vector<unsigned>& ranks,
                                const std::vector<std::string>& names) {
    std::vector<ScanPort> ports;
    for (std::size_t i = 0; i < names.size(); ++i) {
        const std::string& near = cluster.port(ranks[0], names[i]).nic->cpus;
        const auto unfitness = [&](unsigned rank) {
            return std::tuple(nearest_gpu(cluster, rank, names[i]).first,
                              !near.empty() && cpus::in_both(near, cluster.ranks[rank].cpus).empty(),
                              static_cast<std::size_t>(std::ranges::count(ports, rank, &ScanPort::rank)) >=
                                  divide_up(names.size(), ranks.size()),
                              rank != ranks[std::min(i, i * ranks.size() / names.size())]);
        };
        ports.push_back({std::ranges::min(ranks, {}, unfitness), names[i]});
    }
    return ports;
}

// Of one host, with the rank that would drive each.
std::vector<ScanPort> wanted_ports(const Cluster& cluster, const std::vector<unsigned>& ranks,
                                   const std::vector<std::vector<std::string>>& named,
                                   const SelectedPorts& selected, const UsualPorts& usual) {
    if (const auto own = selected.find(cluster.ranks[ranks[0]].host); own != selected.end())
        return share_out(cluster, ranks, cabled_ports(cluster, cluster.host_of(ranks[0]), own->second));
    if (named.empty() || named[ranks[0]].empty())
        return share_out(cluster, ranks, default_ports(cluster, ranks[0], usual));
    std::vector<ScanPort> wanted;
    for (std::size_t i = 0; i < std::max(ranks.size(), named[ranks[0]].size()); ++i) {
        const unsigned rank = ranks[i % ranks.size()];
        const std::vector<std::string>& own = named[named[rank].empty() ? ranks[0] : rank];
        const auto found = find_port(cluster.host_of(rank), own[i % own.size()]);
        const std::string name = found ? device_name(*found) : own[i % own.size()];
        if (std::ranges::count(wanted, name, &ScanPort::device) == 0) wanted.push_back({rank, name});
    }
    return wanted;
}

// If a host lacks a NIC, its later NICs must still be paired on their own rails.
void align_rails(std::vector<ScanPort>& ports, const std::set<std::string>& usual) {
    const bool all_usual =
        std::ranges::all_of(ports, [&](const ScanPort& port) { return usual.contains(port.device); });
    for (std::size_t i = 0; i < ports.size(); ++i)
        ports[i].rail = static_cast<unsigned>(
            all_usual ? static_cast<std::size_t>(std::distance(usual.begin(), usual.find(ports[i].device)))
                      : i);
}

void refuse_unknown(const Cluster& cluster, const Scan& scan) {
    for (const ScanPort& port : scan.down)
        if (std::ranges::none_of(cluster.hosts,
                                 [&](const Host& host) { return find_port(host, port.device).has_value(); }))
            throw UsageError(
                fmt::format("--device: no host has a {} device '{}'; wiregap backends lists a host's",
                            cluster.transport, port.device));
}

}  // namespace

void choose_ports(Record& record, const std::vector<std::vector<std::string>>& named,
                  const SelectedPorts& selected) {
    Cluster& cluster = record.cluster;
    Scan& scan = record.scan.value();
    std::vector<std::vector<unsigned>> by_host(cluster.hosts.size());
    for (unsigned rank = 0; rank < cluster.ranks.size(); ++rank) {
        cluster.ranks[rank].device.clear();
        if (std::ranges::count(scan.lost, rank, &LostRank::rank) == 0)
            by_host[cluster.ranks[rank].host].push_back(rank);
    }
    std::erase_if(by_host, [](const auto& ranks) { return ranks.empty(); });
    const UsualPorts usual = usual_ports(cluster);
    for (const std::vector<unsigned>& ranks : by_host) {
        std::vector<ScanPort> wanted = wanted_ports(cluster, ranks, named, selected, usual);
        align_rails(wanted, usual.names);
        if (wanted.empty())
            scan.lost.push_back({ranks[0], fmt::format("rank {} has no active port", ranks[0])});
        for (const ScanPort& port : wanted) {
            const auto found = find_port(cluster.host_of(port.rank), port.device);
            (found && found->port->active ? scan.ports : scan.down).push_back(port);
        }
    }
    refuse_unknown(cluster, scan);
    if (by_host.size() == 1 && !scan.ports.empty() && !crosses_links(cluster, scan)) {
        const std::string device = scan.ports[0].device;
        scan.ports.clear();
        for (const unsigned rank : by_host[0]) scan.ports.push_back({rank, device});
    }
    give_gpus(record);
    std::ranges::stable_sort(scan.ports, {}, &ScanPort::rank);
    for (const ScanPort& port : scan.ports)
        if (cluster.ranks[port.rank].device.empty()) cluster.ranks[port.rank].device = port.device;
    for (Rank& rank : cluster.ranks)
        if (rank.device.empty()) rank.gpu.reset();
    const auto idle = static_cast<std::size_t>(std::ranges::count(cluster.ranks, "", &Rank::device));
    if (idle > scan.lost.size() + scan.down.size())
        record.notes.emplace_back("Each port is scanned by one rank, so some ranks have nothing to do.");
}

bool spans_hosts(const Cluster& cluster, const Scan& scan) {
    return std::ranges::any_of(scan.ports, [&](const ScanPort& port) {
        return cluster.ranks[port.rank].host != cluster.ranks[scan.ports[0].rank].host;
    });
}

bool crosses_links(const Cluster& cluster, const Scan& scan) {
    return spans_hosts(cluster, scan) ||
           (transport_of(cluster).is_rdma && std::ranges::any_of(scan.ports, [&](const ScanPort& port) {
                return port.device != scan.ports[0].device;
            }));
}

std::string describe(const Cluster& cluster, const ScanPort& port) {
    return fmt::format("{} on {} (rank {})", port.device, name_of(cluster, cluster.host_of(port.rank)),
                       port.rank);
}

}  // namespace wiregap
