#pragma once

// Simulated machines with GPUs and drives.

#include "support/diagnoses.hpp"

namespace wiregap {

inline auto on_gpus_by(DataPath path) {
    return [=](const Plan& plan) { return plan.gpu ? std::set{path} : std::set<DataPath>(); };
}
inline auto on_gpus_slower(double factor) {
    return [=](const Plan& plan) { return plan.gpu ? factor : 1; };
}

inline Cluster gpus_on_two_hosts(Distance distance) { return with_gpus(roce_cluster(2, 1, 1), 32, distance); }
inline Cluster gpus_of_a_node(double gigatransfers, Distance distance) {
    return with_gpus(local_cluster("shm", 2), gigatransfers, distance);
}
inline Cluster one_gpu() { return with_gpus(local_cluster("none", 1), 16, Distance::system); }

inline Cluster with_nvlinks(Cluster cluster) {
    std::vector<Gpu>& gpus = cluster.hosts[0].gpus;
    for (Gpu& gpu : gpus) {
        gpu.nvlink_rate = {25e9};
        gpu.nvlinks = gpu.all_nvlinks = 12;
        for (const Gpu& other : gpus) gpu.nvlinks_to[other.address] = 12;
    }
    return cluster;
}

inline Cluster with_a_file(Cluster cluster) {
    cluster.ranks[0].storage = {.path = "data", .file_system = "xfs", .size = 4096_MiB, .alignment = 512};
    cluster.engines = {Engine::uring, Engine::sync};
    return cluster;
}

// Puts the first host's first GPU and first NIC on one PCIe switch.
inline Cluster with_a_switch(Cluster cluster, bool acs_redirects) {
    Host& host = cluster.hosts[0];
    host.nics[0].address = "0000:20:00.0";
    host.pci = {
        {.address = "0000:01:00.0", .parent = "pci0000:00", .kind = PciKind::bridge},
        {.address = "0000:02:00.0",
         .parent = "0000:01:00.0",
         .kind = PciKind::bridge,
         .acs_redirect = acs_redirects},
        {.address = "0000:02:01.0", .parent = "0000:01:00.0", .kind = PciKind::bridge, .acs_redirect = false},
        {.address = host.gpus[0].address, .parent = "0000:02:00.0", .kind = PciKind::gpu},
        {.address = host.nics[0].address, .parent = "0000:02:01.0", .kind = PciKind::nic}};
    host.gpus[0].nic = host.nics[0].name;
    host.system.virtual_machine = false;
    return cluster;
}

}  // namespace wiregap
