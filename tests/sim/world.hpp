// The machines that are simulated. Rates are in GB/s throughout the simulator, and none comes from the
// product.
#pragma once

#include <map>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace wiregap::sim {

using Variables = std::map<std::string, std::string>;

struct Slot {
    unsigned socket = 0;
    std::optional<unsigned> pcie_switch{};  // none on a root port of its own
    double gigatransfers = 32;
    unsigned lanes = 16;
    bool operator==(const Slot&) const = default;
};

struct GpuPart {
    Slot slot;
    unsigned lanes = slot.lanes;
    unsigned nvlinks_down = 0;
    double clock = 1;  // as a share of the usual one
    bool operator==(const GpuPart&) const = default;
};

struct NicPart {
    Slot slot;
    double gigabits = 0;
    unsigned lanes = slot.lanes;
    bool is_present = true, is_up = true, is_reachable = true;
    // The share of the port's rate that each of these leaves.
    double after_errors = 1, after_loss = 1, after_pauses = 1, after_limit = 1;
    bool works() const { return is_present && is_up; }
    bool operator==(const NicPart&) const = default;
};

enum class Failure { none, bit_flip, refused_access, hang, crash, nccl_error };

struct Node {
    std::vector<GpuPart> gpus{};
    std::vector<NicPart> nics{};
    bool has_gpudirect = true, has_verbs = true, has_multicast = true;
    bool has_acs = false, has_iommu = false;
    double after_redirect = 1;  // the share of a link's rate that ACS or the IOMMU leaves to peer traffic
    Variables variables{};
    Failure failure = Failure::none;
    bool operator==(const Node&) const = default;
};

struct NvlinkDesign {
    unsigned links = 0;
    double each = 25;
    double ring = 0, nvls = 0;  // the share of the links' rate that NCCL's kernels use
    bool joins_nodes = false;
};

struct FabricDesign {
    bool is_ethernet = false;
    bool is_efa = false;  // only libfabric drives it, and it has none of the usual counters
    unsigned nodes_a_leaf = 4;
    // With none, each rail has its own leaves, and adaptive routing fills their uplinks evenly.
    unsigned hashed_uplinks = 0;
    double uplink_share = 1;  // of the rate of the ports below
};

struct Design {
    std::string name, gpu{};
    unsigned most_nodes = 64;
    Node node{};
    NvlinkDesign nvlink{};
    FabricDesign fabric{};
    double dram = 150;  // of one socket, for devices
    bool has_peer_access = true;
    bool is_grace = false;
    bool has_split_port = false;  // its NICs are the two halves of one port
    bool is_virtual = false, has_topology_file = false;
    bool shows_its_tree = false;  // though it is virtual: its switches, and not their links
    bool is_badly_tuned = false;  // NCCL takes a tree, whatever is fastest

    std::string rdma() const { return fabric.is_efa ? "ofi" : "verbs"; }
    unsigned ranks_a_node() const {
        return static_cast<unsigned>(node.gpus.empty() ? node.nics.size() : node.gpus.size());
    }
};

std::span<const Design> designs();

struct World {
    Design design;
    std::vector<Node> nodes;
    std::uint64_t seed;
    std::mt19937_64 random{seed};
    std::optional<double> pinned_bus{};  // of NCCL on the whole job, for replaying a published figure

    double between(double low, double high) { return std::uniform_real_distribution(low, high)(random); }
    template <class T>
    T& one_of(std::vector<T>& parts) {
        return parts.at(random() % parts.size());
    }
};

struct Fault {
    const char* name;
    const char* cause;  // that wiregap should name
    unsigned least_nodes;
    bool (*applies_to)(const Design&);
    void (*strike)(World&, Node&);
    bool has_a_host = true;
};

std::span<const Fault> faults();

}  // namespace wiregap::sim
