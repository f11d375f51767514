#pragma once

#include <unordered_map>

#include "sim/world.hpp"

namespace wiregap::sim {

// One direction of something that traffic shares, by its number in the graph.
using Link = std::size_t;
using Way = std::vector<Link>;

// One end of a transfer between nodes.
struct End {
    unsigned node = 0, nic = 0;
    std::optional<unsigned> gpu{};  // that holds the data
    bool is_staged = false;         // through host memory
};

// The links of a world. Each is made when a way first takes it.
class Graph {
public:
    explicit Graph(const World& world) : world_(world) {}

    double capacity(Link link) const { return capacities_[link]; }

    // The links of the sending host and its port, with whatever slows the flow without holding it back.
    Way leaving(const End& from, const End& to);
    // All the links of a flow. `flow` tells it from the others of its pair, for the switches' hash.
    Way between(const End& from, const End& to, unsigned flow);
    Way over_tcp(unsigned from, unsigned to);

    Way over_nvlink(unsigned from_node, unsigned from, unsigned to_node, unsigned to);
    Way over_pcie(unsigned node, unsigned from, unsigned to);
    Way through_memory(unsigned node, std::optional<unsigned> from, std::optional<unsigned> to);
    Way to_memory(unsigned node, unsigned gpu);

    // A kernel on a GPU whose clock is held down cannot fill its links.
    Way kernels_of(unsigned node, unsigned gpu);

private:
    enum class Kind : std::uint8_t {
        gpu,
        nic,
        switch_uplink,
        redirect,
        forward,
        staging,
        socket,
        dram,
        nvlink,
        kernels,
        port,
        pause,
        damage,
        uplink,
        tcp,
        core
    };
    enum Direction : std::uint8_t { out, in };

    Link link(Kind kind, unsigned place, unsigned index, Direction direction, double capacity);
    void add_gpu(Way& way, unsigned node, unsigned gpu, Direction direction);
    void add_switch_uplink(Way& way, unsigned node, const Slot& slot, Direction direction);
    void add_memory(Way& way, unsigned node, const Slot& slot, unsigned socket, Direction direction);
    void add_peer_hop(Way& way, unsigned node, unsigned gpu, const Slot& other, Direction direction);
    void add_end(Way& way, const End& end, Direction direction);
    double port_rate(const End& end) const;

    const World& world_;
    std::unordered_map<std::uint64_t, Link> links_;
    std::vector<double> capacities_;
};

// Bytes on links. They take as long as the fullest link does, as in a pipeline that waits for all its parts.
class Loads {
public:
    void add(const Way& way, double bytes) {
        for (const Link link : way) bytes_[link] += bytes;
    }
    double seconds(const Graph& graph) const;

private:
    std::unordered_map<Link, double> bytes_;
};

struct Flow {
    Way way;
    double most;  // that its sender can post
};

// Max-min fair rates, which is what independent streams settle on.
std::vector<double> fair_rates(const Graph& graph, const std::vector<Flow>& flows);

}  // namespace wiregap::sim
