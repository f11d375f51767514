#include <fmt/format.h>

#include <algorithm>

#include "sim/world.hpp"

namespace wiregap::sim {
namespace {

bool has_gpus(const Design& design) { return !design.node.gpus.empty(); }
bool has_nvlinks(const Design& design) { return design.nvlink.links != 0; }
bool has_neighbours(const Design& design) { return design.node.gpus.size() > 1; }
bool uses_nics(const Design& design) { return !design.nvlink.joins_nodes; }
bool has_whole_ports(const Design& design) { return uses_nics(design) && !design.has_split_port; }
bool has_spare_ports(const Design& design) { return has_whole_ports(design) && design.node.nics.size() > 1; }
bool has_switches(const Design& design) { return has_gpus(design) && design.node.gpus[0].slot.pcie_switch; }
bool shows_switches(const Design& design) { return has_switches(design) && !design.is_virtual; }
bool shows_links(const Design& design) { return !design.is_virtual && !design.is_grace; }
bool has_counters(const Design& design) { return has_whole_ports(design) && !design.fabric.is_efa; }
bool has_leaves(const Design& design) { return has_whole_ports(design) && design.fabric.hashed_uplinks == 0; }

template <auto share>
void cut_a_port(World& world, Node& node) {
    world.one_of(node.nics).*share = world.between(0.2, 0.7);
}

template <Failure failure>
void fail_with(World& /*world*/, Node& node) {
    node.failure = failure;
}

template <auto redirects>
void redirect(World& world, Node& node) {
    node.*redirects = true;
    node.after_redirect = world.between(0.15, 0.45);
}

void keep_to_one_socket(World& /*world*/, Node& node) {
    std::vector<std::string> names;
    for (std::size_t nic = 0; nic < node.nics.size() / 2; ++nic) names.push_back(fmt::format("mlx5_{}", nic));
    node.variables["NCCL_IB_HCA"] = fmt::format("{}", fmt::join(names, ","));
}

std::vector<Fault> faults_that_slow() {
    return {
        {"port-down", "too-few-nics", 2, has_spare_ports,
         [](World& world, Node& node) { world.one_of(node.nics).is_up = false; }},
        {"nic-missing", "too-few-nics", 2,
         [](const Design& design) { return has_spare_ports(design) && has_gpus(design); },
         [](World& world, Node& node) { world.one_of(node.nics).is_present = false; }},
        {"port-slow", "link-rate-low", 2, has_whole_ports,
         [](World& world, Node& node) { world.one_of(node.nics).gigabits /= 2 << world.random() % 2; }},
        {"pcie-narrow", "pcie-link-limit", 2, shows_links,
         [](World& world, Node& node) { world.one_of(node.nics).lanes /= 2U << world.random() % 2; }},
        {"gpu-pcie-narrow", "pcie-link-limit", 1,
         [](const Design& design) { return shows_links(design) && has_gpus(design); },
         [](World& world, Node& node) { world.one_of(node.gpus).lanes /= 2U << world.random() % 2; }},
        {"acs", "acs-redirect", 1, shows_switches, redirect<&Node::has_acs>},
        {"iommu", "iommu-translation", 1, shows_switches, redirect<&Node::has_iommu>},
        {"no-gdr", "gdr-off", 2, has_switches, [](World&, Node& node) { node.has_gpudirect = false; }},
        {"socket-fallback", "socket-fallback", 2, uses_nics,
         [](World&, Node& node) { node.has_verbs = false; }},
        {"nvlink-down", "nvlink-down", 1, has_nvlinks,
         [](World& world, Node& node) {
             world.one_of(node.gpus).nvlinks_down =
                 1 + static_cast<unsigned>(world.random() % (world.design.nvlink.links * 2 / 3));
         }},
        {"nvls-off", "nvls-off", 1, [](const Design& design) { return design.nvlink.nvls != 0; },
         [](World&, Node& node) { node.has_multicast = false; }},
        {"far-nic", "nic-gpu-distance", 2, shows_switches, keep_to_one_socket},
        {"stale-env", "stale-env-overrides", 1, has_neighbours,
         [](World& world, Node& node) {
             node.variables["NCCL_MAX_NCHANNELS"] = std::to_string(1 << world.random() % 3);
         }},
        {"p2p-disabled", "gpu-p2p-unavailable", 1, has_nvlinks,
         [](World&, Node& node) { node.variables["NCCL_P2P_DISABLE"] = "1"; }},
        {"symbol-errors", "link-errors", 2, has_counters, cut_a_port<&NicPart::after_errors>},
        {"pfc-pause", "fabric-pause", 2, has_counters, cut_a_port<&NicPart::after_pauses>},
        {"packet-loss", "roce-loss-or-congestion", 2,
         [](const Design& design) { return has_whole_ports(design) && design.fabric.is_ethernet; },
         cut_a_port<&NicPart::after_loss>},
        {"rate-limit", "slow-node-or-link", 3,
         [](const Design& design) { return has_whole_ports(design) && has_gpus(design); },
         cut_a_port<&NicPart::after_limit>},
        {"slow-gpu", "gpu-throttled", 1, has_neighbours,
         [](World& world, Node& node) { world.one_of(node.gpus).clock = world.between(0.25, 0.7); }},
        {"oversubscribed", "shared-bottleneck", 8, has_leaves,
         [](World& world, Node&) { world.design.fabric.uplink_share = world.between(0.25, 0.5); }, false},
        {"ecmp-collision", "path-collision", 4,
         [](const Design& design) { return design.fabric.hashed_uplinks != 0; },
         [](World& world, Node&) {
             for (Node& node : world.nodes) node.variables.erase("NCCL_IB_QPS_PER_CONNECTION");
         },
         false},
        {"vm-no-topology", "vm-or-wrong-topology", 2,
         [](const Design& design) { return design.is_virtual && !design.shows_its_tree; },
         [](World& world, Node&) { world.design.has_topology_file = false; }, false},
        {"poor-tuning", "library-tuning", 1, has_nvlinks,
         [](World& world, Node&) { world.design.is_badly_tuned = true; }, false},
    };
}

std::vector<Fault> faults_that_end_the_run() {
    return {
        {"bit-flip", "wrong-data", 2, [](const Design&) { return true; }, fail_with<Failure::bit_flip>},
        {"acs-error", "acs-redirect", 2, shows_switches,
         [](World&, Node& node) {
             node.has_acs = true;
             node.failure = Failure::refused_access;
         }},
        {"iommu-hang", "iommu-translation", 2, shows_switches,
         [](World&, Node& node) {
             node.has_iommu = true;
             node.failure = Failure::hang;
         }},
        {"no-route", "unreachable-paths", 2, has_counters,
         [](World& world, Node& node) { world.one_of(node.nics).is_reachable = false; }},
        {"rank-dies", "rank-lost", 2, [](const Design&) { return true; }, fail_with<Failure::crash>},
        {"nccl-error", "library-error", 1, has_neighbours, fail_with<Failure::nccl_error>},
    };
}

}  // namespace

std::span<const Fault> faults() {
    static const std::vector<Fault> all = [] {
        std::vector<Fault> both = faults_that_slow();
        for (const Fault& fault : faults_that_end_the_run()) both.push_back(fault);
        return both;
    }();
    return all;
}

}  // namespace wiregap::sim
