#include "sim/graph.hpp"

#include <algorithm>

namespace wiregap::sim {
namespace {

// What devices are measured to get: 53.5 GB/s from the 64 of Gen5 x16, and a little less from a narrow link.
double pcie_rate(const Slot& slot, unsigned lanes) {
    return slot.gigatransfers * lanes / 8 * (lanes < 16 ? 0.81 : 0.836);
}

std::uint64_t hash(std::initializer_list<std::uint64_t> words) {
    std::uint64_t mixed = 0;
    for (const std::uint64_t word : words) {
        mixed = (mixed ^ word) * 0xff51afd7ed558ccd + 1;
        mixed ^= mixed >> 33U;
    }
    return mixed * 0xc4ceb9fe1a85ec53 >> 32U;
}

}  // namespace

Link Graph::link(Kind kind, unsigned place, unsigned index, Direction direction, double capacity) {
    const std::uint64_t key =
        ((std::uint64_t{place} << 8U | index) << 8U | static_cast<unsigned>(kind)) << 1U | direction;
    const auto [entry, is_new] = links_.try_emplace(key, capacities_.size());
    // No two parts are quite alike.
    if (is_new)
        capacities_.push_back(capacity * (1 - static_cast<double>(hash({world_.seed, key}) % 100) / 1e4));
    return entry->second;
}

void Graph::add_gpu(Way& way, unsigned node, unsigned gpu, Direction direction) {
    const GpuPart& part = world_.nodes[node].gpus[gpu];
    way.push_back(link(Kind::gpu, node, gpu, direction,
                       world_.design.is_grace ? 200 : pcie_rate(part.slot, part.lanes)));
}

void Graph::add_switch_uplink(Way& way, unsigned node, const Slot& slot, Direction direction) {
    if (slot.pcie_switch)
        way.push_back(link(Kind::switch_uplink, node, *slot.pcie_switch, direction, pcie_rate(slot, 16)));
}

// From a device to a socket's memory, if `direction` is out.
void Graph::add_memory(Way& way, unsigned node, const Slot& slot, unsigned socket, Direction direction) {
    add_switch_uplink(way, node, slot, direction);
    if (slot.socket != socket)
        way.push_back(link(Kind::socket, node, direction == out ? socket : slot.socket, out, 60));
    way.push_back(link(Kind::dram, node, socket, out, world_.design.dram));
}

// From a GPU straight to another device, if `direction` is out.
void Graph::add_peer_hop(Way& way, unsigned node, unsigned gpu, const Slot& other, Direction direction) {
    const Node& host = world_.nodes[node];
    const Slot& own = host.gpus[gpu].slot;
    add_gpu(way, node, gpu, direction);
    const bool is_near = world_.design.is_grace || (own.pcie_switch && own.pcie_switch == other.pcie_switch);
    if (is_near && host.after_redirect == 1) return;
    add_switch_uplink(way, node, own, direction);
    add_switch_uplink(way, node, other, direction == out ? in : out);
    const double share = is_near ? host.after_redirect : own.socket == other.socket ? 0.55 : 0.4;
    way.push_back(link(is_near ? Kind::redirect : Kind::forward, node,
                       2 * gpu + (own.socket == other.socket ? 0 : 1), direction,
                       pcie_rate(own, 16) * share));
}

// As ib_write_bw reaches.
double Graph::port_rate(const End& end) const {
    return world_.nodes[end.node].nics[end.nic].gigabits / 8 *
           (world_.design.fabric.is_ethernet ? 0.975 : 0.988);
}

void Graph::add_end(Way& way, const End& end, Direction direction) {
    const Node& node = world_.nodes[end.node];
    const NicPart& nic = node.nics[end.nic];
    if (end.gpu && !end.is_staged) {
        add_peer_hop(way, end.node, *end.gpu, nic.slot, direction);
    } else {
        add_memory(way, end.node, nic.slot, nic.slot.socket, direction == out ? in : out);
    }
    if (end.gpu && end.is_staged) {
        const Slot& slot = node.gpus[*end.gpu].slot;
        add_gpu(way, end.node, *end.gpu, direction);
        add_memory(way, end.node, slot, nic.slot.socket, direction);
        way.push_back(
            link(Kind::staging, end.node, *end.gpu, direction, std::min(26.0, 0.8 * pcie_rate(slot, 16))));
    }
    way.push_back(link(Kind::nic, end.node, end.nic, direction, pcie_rate(nic.slot, nic.lanes)));
    way.push_back(
        link(Kind::port, end.node, world_.design.has_split_port ? 0 : end.nic, direction, port_rate(end)));
}

Way Graph::leaving(const End& from, const End& to) {
    Way way;
    add_end(way, from, out);
    for (const auto& [end, direction] : {std::pair(from, out), {to, in}}) {
        const NicPart& nic = world_.nodes[end.node].nics[end.nic];
        const double share = nic.after_errors * nic.after_loss * (direction == out ? nic.after_limit : 1);
        if (share < 1)
            way.push_back(link(Kind::damage, end.node, end.nic, direction, port_rate(end) * share));
    }
    return way;
}

Way Graph::between(const End& from, const End& to, unsigned flow) {
    Way way = leaving(from, to);
    add_end(way, to, in);
    if (const double share = world_.nodes[from.node].nics[from.nic].after_pauses; share < 1)
        way.push_back(link(Kind::pause, from.node, from.nic, out, port_rate(from) * share));

    const FabricDesign& fabric = world_.design.fabric;
    const bool has_rails = fabric.hashed_uplinks == 0;
    if (from.node / fabric.nodes_a_leaf == to.node / fabric.nodes_a_leaf &&
        (!has_rails || from.nic == to.nic))
        return way;
    const double port = world_.design.node.nics[0].gigabits / 8;
    const double ports =
        has_rails ? 1 : static_cast<double>(world_.design.node.nics.size()) / fabric.hashed_uplinks;
    const auto spine = static_cast<unsigned>(hash({world_.seed, from.node, from.nic, to.node, to.nic, flow}) %
                                             std::max(fabric.hashed_uplinks, 1U));
    for (const auto& [end, direction] : {std::pair(from, out), {to, in}})
        way.push_back(link(Kind::uplink, end.node / fabric.nodes_a_leaf, has_rails ? end.nic : spine,
                           direction, port * ports * fabric.nodes_a_leaf * fabric.uplink_share));
    return way;
}

Way Graph::over_tcp(unsigned from, unsigned to) {
    return {link(Kind::tcp, from, 0, out, 2.95), link(Kind::tcp, to, 0, in, 2.95)};
}

Way Graph::over_nvlink(unsigned from_node, unsigned from, unsigned to_node, unsigned to) {
    const auto end = [&](unsigned node, unsigned gpu, Direction direction) {
        const NvlinkDesign& design = world_.design.nvlink;
        return link(Kind::nvlink, node, gpu, direction,
                    design.each * (design.links - world_.nodes[node].gpus[gpu].nvlinks_down));
    };
    return {end(from_node, from, out), end(to_node, to, in)};
}

Way Graph::over_pcie(unsigned node, unsigned from, unsigned to) {
    Way way;
    add_peer_hop(way, node, from, world_.nodes[node].gpus[to].slot, out);
    add_gpu(way, node, to, in);
    return way;
}

Way Graph::through_memory(unsigned node, std::optional<unsigned> from, std::optional<unsigned> to) {
    if (!from || !to) return {link(Kind::dram, node, 0, out, world_.design.dram)};
    const std::vector<GpuPart>& gpus = world_.nodes[node].gpus;
    Way way = to_memory(node, *from);
    add_memory(way, node, gpus[*to].slot, gpus[*from].slot.socket, in);
    add_gpu(way, node, *to, in);
    // Eight RTX 5090 get 28 GB/s this way, and four 35.
    way.push_back(link(Kind::core, node, *from, out, 0.6 * pcie_rate(gpus[*from].slot, gpus[*from].lanes)));
    return way;
}

Way Graph::to_memory(unsigned node, unsigned gpu) {
    Way way;
    const Slot& slot = world_.nodes[node].gpus[gpu].slot;
    add_gpu(way, node, gpu, out);
    add_memory(way, node, slot, slot.socket, out);
    return way;
}

Way Graph::kernels_of(unsigned node, unsigned gpu) {
    const GpuPart& part = world_.nodes[node].gpus[gpu];
    const NvlinkDesign& nvlink = world_.design.nvlink;
    if (part.clock == 1) return {};
    return {link(Kind::kernels, node, gpu, out,
                 part.clock * (nvlink.links != 0 ? nvlink.links * nvlink.each : pcie_rate(part.slot, 16)))};
}

double Loads::seconds(const Graph& graph) const {
    double longest = 0;
    for (const auto& [link, bytes] : bytes_) longest = std::max(longest, bytes / graph.capacity(link) / 1e9);
    return longest;
}

std::vector<double> fair_rates(const Graph& graph, const std::vector<Flow>& flows) {
    struct Share {
        double left = 0;
        unsigned users = 0;
    };
    std::vector<Share> shares;
    for (const Flow& flow : flows)
        for (const Link link : flow.way) {
            shares.resize(std::max(shares.size(), link + 1));
            shares[link] = {graph.capacity(link), shares[link].users + 1};
        }
    const auto offer = [&](const Flow& flow) {
        double least = flow.most;
        for (const Link link : flow.way) least = std::min(least, shares[link].left / shares[link].users);
        return least;
    };

    // The flows with the least offer can get no more. Those within half a percent of it are settled with
    // them.
    std::vector<double> rates(flows.size());
    for (std::size_t open = flows.size(); open > 0;) {
        std::vector<double> offers(flows.size(), 1e18);
        for (std::size_t i = 0; i < flows.size(); ++i)
            if (rates[i] == 0) offers[i] = offer(flows[i]);
        const double least = std::ranges::min(offers);
        for (std::size_t i = 0; i < flows.size(); ++i) {
            if (offers[i] > least * 1.005) continue;
            rates[i] = offers[i];
            --open;
            for (const Link link : flows[i].way)
                shares[link] = {shares[link].left - rates[i], shares[link].users - 1};
        }
    }
    return rates;
}

}  // namespace wiregap::sim
