#pragma once

#include "expect/published.hpp"
#include "model/cluster.hpp"

namespace wiregap {

// A job's GPU servers as they were designed. A port that is down, or a link that has lost lanes, is not
// deducted.
struct Machine {
    std::string gpu;
    unsigned nodes = 1;
    unsigned gpus = 1;  // that the job has on each node

    // Between the GPUs of a node.
    std::optional<Nvlinks> nvlinks{};             // those that join a GPU to the others in use
    std::optional<unsigned> nvlinks_to_a_peer{};  // the fewest, on a board with no switch
    unsigned nodes_on_nvlink = 1;                 // more in a rack such as NVL72
    std::optional<ByteRate> pcie{};               // the data rate of a GPU's link
    Distance farthest = Distance::one_switch;  // on PCIe; never less than a host bridge without peer access

    // Between nodes.
    unsigned nics = 0;    // that those GPUs use
    BitRate link{};       // of each
    ByteRate network{};   // the payload of them all, in one direction
    bool stages = false;  // no NIC is near a GPU, so the data passes through host memory
    bool uses_sockets = false;

    unsigned ranks() const { return nodes * gpus; }
    bool crosses_the_network() const { return nodes > nodes_on_nvlink; }
    // It can sum in its NVLink switches, which pays from five GPUs on.
    bool has_nvls() const { return nvlinks && nvlinks->nvls_share > 0 && gpus * nodes_on_nvlink > 4; }

    // NVLS only adds, and finds the least or the greatest of integers and 16-bit floats. The names are
    // nccl-tests'.
    void allow_for(std::string_view type_and_operation);
    // Gives it so many ports, with nothing narrower behind them.
    void add_ports(unsigned count, BitRate rate, Framing framing);

    Machine with_nodes(unsigned count) const;
    // The payload that one of its ports can carry.
    ByteRate rail(bool on_gpu_memory) const;

    // "2 nodes of 8 NVIDIA H100 with 8 x 400 Gb/s"
    std::string describe() const;
};

// The ranks of each node. Ranks of one host that are held to NICs meet as nodes do.
std::vector<std::vector<unsigned>> nodes_for_nccl(const Cluster& cluster);

// Of a job whose ranks all have a GPU. The best of its hosts stands for the design.
Machine machine_of(const Cluster& cluster);
// The same, with NVLS only if that can do the plan's arithmetic.
Machine machine_for(const Cluster& cluster, const Plan& plan);

}  // namespace wiregap
