#include "sim/world.hpp"

namespace wiregap::sim {
namespace {

// The first half of the switches, or of the devices on root ports, is on socket 0.
Node node_of(unsigned gpus, unsigned nics, unsigned switches, double gigatransfers, double gigabits) {
    const auto slot = [&](unsigned index, unsigned count) {
        return Slot{2 * index / count, switches == 0 ? std::nullopt : std::optional(index * switches / count),
                    gigatransfers};
    };
    Node node;
    for (unsigned gpu = 0; gpu < gpus; ++gpu) node.gpus.push_back({slot(gpu, gpus)});
    for (unsigned nic = 0; nic < nics; ++nic) node.nics.push_back({slot(nic, nics), gigabits});
    return node;
}

// The shares are fitted to the published figures, and a test holds them within 10% of those.
constexpr NvlinkDesign ampere{12, 25, 0.784}, hopper{18, 25, 0.815, 0.687}, blackwell{18, 50, 0.758, 0.6};

Design spark() {
    Design design{.name = "spark",
                  .gpu = "NVIDIA GB10",
                  .most_nodes = 2,
                  .node = node_of(1, 2, 0, 32, 200),
                  .fabric = {.is_ethernet = true},
                  .dram = 200,
                  .is_grace = true,
                  .has_split_port = true};
    design.node.has_gpudirect = false;
    for (NicPart& half : design.node.nics) half = {{.lanes = 4}, 200};
    return design;
}

Design roce_ecmp() {
    Design design{.name = "roce-ecmp",
                  .gpu = "NVIDIA H100 80GB HBM3",
                  .node = node_of(8, 8, 8, 32, 400),
                  .nvlink = hopper,
                  .fabric = {.is_ethernet = true, .nodes_a_leaf = 2, .hashed_uplinks = 8}};
    design.node.variables = {{"NCCL_IB_QPS_PER_CONNECTION", "4"}};
    return design;
}

}  // namespace

std::span<const Design> designs() {
    static const std::vector<Design> all{
        {.name = "h100", .gpu = "NVIDIA H100 80GB HBM3", .node = node_of(8, 8, 8, 32, 400), .nvlink = hopper},
        {.name = "a100",
         .gpu = "NVIDIA A100-SXM4-80GB",
         .node = node_of(8, 8, 4, 16, 200),
         .nvlink = ampere,
         .dram = 110},
        {.name = "h800-4nic",
         .gpu = "NVIDIA H800",
         .node = node_of(8, 4, 4, 32, 400),
         .nvlink = {8, hopper.each, hopper.ring, hopper.nvls}},
        {.name = "b200", .gpu = "NVIDIA B200", .node = node_of(8, 8, 8, 32, 400), .nvlink = blackwell},
        {.name = "gb200",
         .gpu = "NVIDIA GB200",
         .most_nodes = 18,
         .node = node_of(4, 4, 0, 32, 400),
         .nvlink = {blackwell.links, blackwell.each, blackwell.ring, blackwell.nvls, true},
         .dram = 300,
         .is_grace = true},
        {.name = "pcie-l40s", .gpu = "NVIDIA L40S", .node = node_of(8, 2, 2, 16, 200)},
        {.name = "pcie-4090",
         .gpu = "NVIDIA GeForce RTX 4090",
         .node =
             [] {
                 Node node = node_of(8, 1, 0, 16, 100);
                 node.has_gpudirect = false;
                 return node;
             }(),
         .fabric = {.is_ethernet = true},
         .has_peer_access = false},
        {.name = "pcie3-4gpu", .gpu = "Tesla V100-PCIE-32GB", .node = node_of(4, 1, 0, 8, 100), .dram = 80},
        {.name = "vm-h100",
         .gpu = "NVIDIA H100 80GB HBM3",
         .node = node_of(8, 8, 8, 32, 400),
         .nvlink = hopper,
         .is_virtual = true,
         .has_topology_file = true},
        {.name = "aws-p5",
         .gpu = "NVIDIA H100 80GB HBM3",
         .node = node_of(8, 32, 8, 32, 100),
         .nvlink = hopper,
         .fabric = {.is_efa = true},
         .is_virtual = true,
         .has_topology_file = true,
         .shows_its_tree = true},
        roce_ecmp(),
        spark(),
        {.name = "cpu-100g", .node = node_of(0, 2, 0, 16, 100), .fabric = {.is_ethernet = true}, .dram = 110},
    };
    return all;
}

}  // namespace wiregap::sim
