#pragma once

#include "model/cluster.hpp"

namespace wiregap {

constexpr BitRate gigabits(double count) { return {count * 1e9}; }

inline Nic roce_nic(std::string name, BitRate rate = gigabits(100)) {
    return {
        .name = std::move(name),
        .ports = {
            {.active = true, .framing = Framing::roce_v2_ipv4, .rate = rate, .mtu = 4096, .best_mtu = 4096}}};
}

// Each host has the NICs nic0, nic1, ..., and consecutive ranks on their default devices.
inline Cluster roce_cluster(unsigned hosts, unsigned nics, unsigned ranks_a_host,
                            BitRate rate = gigabits(100)) {
    Cluster cluster{.transport = "verbs", .hosts = {}, .ranks = {}};
    for (unsigned index = 0; index < hosts; ++index) {
        const std::string name = "host" + std::to_string(index);
        Host host{.name = name, .machine = name, .network = "", .cores = 64};
        for (unsigned nic = 0; nic < nics; ++nic)
            host.nics.push_back(roce_nic("nic" + std::to_string(nic), rate));
        cluster.hosts.push_back(host);
        cluster.ranks.insert(cluster.ranks.end(), ranks_a_host, {index, "", "0-63", {}, "0-63", index});
    }
    for (unsigned rank = 0; rank < cluster.ranks.size(); ++rank)
        cluster.ranks[rank].device = default_device(cluster, rank);
    return cluster;
}

// Ranks of one host with no NIC in play.
inline Cluster local_cluster(const char* transport, unsigned ranks) {
    Cluster cluster = roce_cluster(1, 1, ranks);
    cluster.transport = transport;
    cluster.hosts[0].nics = {{.name = "memory", .ports = {{.active = true, .framing = Framing::none}}}};
    for (Rank& rank : cluster.ranks) rank.device = "memory";
    return cluster;
}

// Gives each rank a GPU on x16 PCIe, at that distance from the other GPUs and from the NICs.
inline Cluster with_gpus(Cluster cluster, double gigatransfers, Distance distance) {
    for (Rank& rank : cluster.ranks) {
        std::vector<Gpu>& gpus = cluster.hosts[rank.host].gpus;
        rank.gpu = static_cast<unsigned>(gpus.size());
        const std::string number = std::to_string(gpus.size()), address = "0000:1" + number + ":00.0";
        gpus.push_back({.name = "GPU" + number,
                        .address = address,
                        .pcie = {{address, gigatransfers, 16, gigatransfers, 16}}});
    }
    for (Rank& rank : cluster.ranks) {
        Host& host = cluster.hosts[rank.host];
        Gpu& own = host.gpus[rank.gpu.value()];
        for (const Gpu& gpu : host.gpus) {
            rank.gpus.push_back(gpu.address);
            if (&gpu != &own) own.distances[gpu.name] = distance;
        }
        for (const Nic& nic : host.nics) own.distances[nic.name] = distance;
    }
    return cluster;
}

inline void for_each_nic(Cluster& cluster, auto change) {
    for (Host& host : cluster.hosts)
        for (Nic& nic : host.nics) change(nic);
}

}  // namespace wiregap
