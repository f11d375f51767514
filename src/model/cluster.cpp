#include "model/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

#include "model/fabric.hpp"

namespace wiregap {

std::string name_of(const Cluster& cluster, const Host& host) {
    return host.name.empty() ? fmt::format("host {}", &host - cluster.hosts.data() + 1) : host.name;
}

std::vector<std::string> hosts_of(const Cluster& cluster, const std::vector<unsigned>& ranks) {
    std::set<unsigned> hosts;
    for (const unsigned rank : ranks)
        if (rank < cluster.ranks.size()) hosts.insert(cluster.ranks[rank].host);
    std::vector<std::string> names;
    names.reserve(hosts.size());
    for (const unsigned host : hosts) names.push_back(name_of(cluster, cluster.hosts[host]));
    return names;
}

std::vector<unsigned> ranks_of(const Cluster& cluster, const Host& host) {
    std::vector<unsigned> ranks;
    for (unsigned rank = 0; rank < cluster.ranks.size(); ++rank)
        if (&cluster.host_of(rank) == &host) ranks.push_back(rank);
    return ranks;
}

std::string device_name(PortRef ref) { return ref.nic->ports.size() == 1 ? ref.nic->name : port_name(ref); }

std::string port_name(PortRef ref) { return fmt::format("{}:{}", ref.nic->name, ref.port->number); }

std::vector<PortRef> ports_of(const Host& host) {
    std::vector<PortRef> ports;
    for (const Nic& nic : host.nics)
        for (const Port& port : nic.ports) ports.push_back({&nic, &port});
    return ports;
}

std::string default_device(const Cluster& cluster, unsigned rank) {
    std::vector<PortRef> ports = ports_of(cluster.host_of(rank));
    std::erase_if(ports, [](PortRef ref) { return !ref.port->active; });
    if (!is_rdma(ports.at(0).port->framing)) {
        // A job of one host uses loopback and any other job must not, whichever address reached rank 0.
        const auto fitting = std::ranges::find_if(
            ports, [&](PortRef ref) { return (ref.nic->name == "lo") == (cluster.known_hosts() <= 1); });
        return device_name(fitting != ports.end() ? *fitting : ports[0]);
    }
    if (const auto number = cluster.ranks[rank].gpu; number && !cluster.has_pretend_nodes())
        if (const auto& nearest = cluster.gpu(rank, *number).nic) return *nearest;
    ports = cluster.share_of(fabric_ports(cluster.host_of(rank)), rank);
    const auto local_ranks = std::ranges::count(cluster.ranks, cluster.ranks[rank].node, &Rank::node);
    // With more ports than ranks, drop ports from the cards that have the most. A GPU's first port stays,
    // which spreads the rest over the sockets.
    const auto card = [](PortRef ref) {
        return ref.nic->pcie.empty() ? ref.nic->name : card_of(ref.nic->pcie.back());
    };
    while (std::ssize(ports) > local_ranks) {
        const auto spareness = [&](PortRef ref) {
            return std::pair(std::ranges::count(cluster.host_of(rank).gpus, device_name(ref), &Gpu::nic) == 0,
                             std::ranges::count(ports, card(ref), card));
        };
        ports.erase(std::ranges::max_element(ports.rbegin(), ports.rend(), {}, spareness).base() - 1);
    }
    const auto earlier = std::span(cluster.ranks).first(rank);
    const auto local_rank = std::ranges::count(earlier, cluster.ranks[rank].node, &Rank::node);
    return device_name(ports[static_cast<std::size_t>(local_rank) % ports.size()]);
}

std::size_t Cluster::known_hosts() const {
    return static_cast<std::size_t>(std::ranges::count_if(
        hosts, [](const Host& host) { return !host.name.empty() || !host.nics.empty(); }));
}

PortRef Cluster::port(unsigned rank, const std::string& device) const {
    for (const Nic& nic : host_of(rank).nics)
        for (const Port& port : nic.ports)
            if (device.starts_with(nic.name) && device_name({&nic, &port}) == device) return {&nic, &port};
    throw RunError(fmt::format("rank {} has no device {}", rank, device));
}

const Gpu& Cluster::gpu(unsigned rank, unsigned number) const {
    for (const Gpu& gpu : host_of(rank).gpus)
        if (number < ranks[rank].gpus.size() && gpu.address == ranks[rank].gpus[number]) return gpu;
    throw RunError(fmt::format("rank {} has no GPU {}", rank, number));
}

unsigned Cluster::default_gpu(unsigned rank) const {
    return local_rank(rank) % std::max(static_cast<unsigned>(ranks[rank].gpus.size()), 1U);
}

unsigned Cluster::local_rank(unsigned rank) const {
    return static_cast<unsigned>(
        std::ranges::count(std::span(ranks).first(rank), ranks[rank].host, &Rank::host));
}

std::vector<std::string> Cluster::devices() const {
    std::vector<std::string> names;
    names.reserve(ranks.size());
    for (const Rank& rank : ranks) names.push_back(rank.device);
    return names;
}

std::vector<unsigned> Cluster::nodes() const {
    std::vector<unsigned> numbers(ranks.size());
    std::ranges::transform(ranks, numbers.begin(), &Rank::node);
    return std::ranges::max(numbers) == 0 ? std::vector<unsigned>() : numbers;
}

std::vector<PortRef> Cluster::share_of(std::vector<PortRef> ports, unsigned rank) const {
    if (!has_pretend_nodes() || ports.empty()) return ports;
    const auto start = [&](std::ptrdiff_t node) {
        return node * std::ssize(ports) / (ranks.back().node + 1);
    };
    const std::ptrdiff_t first = start(ranks[rank].node);
    return {ports.begin() + first, ports.begin() + std::max(start(ranks[rank].node + 1), first + 1)};
}

std::string Cluster::describe(unsigned rank, const std::string& device) const {
    return hosts.size() == 1 ? device : fmt::format("{} on {}", device, host_of(rank).name);
}

}  // namespace wiregap
