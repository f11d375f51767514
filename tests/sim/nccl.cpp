// NCCL's choices and its traffic, after its source and its tuning guide.
#include <fmt/format.h>

#include <cmath>

#include "base/strings.hpp"
#include "sim/sysfs.hpp"
#include "sim/traffic.hpp"

namespace wiregap::sim {
namespace {

class Communicator {
public:
    Communicator(const World& world, Graph& graph, const Run& run)
        : world_(world),
          design_(world.design),
          graph_(graph),
          plan_(run.plan),
          local_(design_.ranks_a_node()),
          first_(run.ranks[0] / local_),
          nodes_(plan_.ranks() / local_) {
        for (unsigned node = first_; node < first_ + nodes_; ++node) {
            uses_sockets_ =
                uses_sockets_ || !world.nodes[node].has_verbs || variable(node, "IB_DISABLE") == "1";
            has_multicast_ = has_multicast_ && world.nodes[node].has_multicast &&
                             variable(node, "NVLS_ENABLE") != "0" && uses_nvlink(node);
            if (const std::string most = variable(node, "MAX_NCHANNELS"); !most.empty())
                channels_ = std::min(channels_, std::stod(most));
            for (unsigned gpu = 0; gpu < local_; ++gpu) ends_.push_back(ends_of(node, gpu));
        }
    }

    // Of one operation.
    double seconds() {
        const double size = static_cast<double>(plan_.size.count), n = plan_.ranks();
        const double start = 20e-6 + (has_network() ? 4e-6 : 1e-6) * n;
        const double bus =
            size * (plan_.workload == Workload::allreduce ? 2 * (n - 1) / n
                    : plan_.workload == Workload::sendrecv || plan_.workload == Workload::broadcast ||
                            plan_.workload == Workload::reduce
                        ? 1
                        : (n - 1) / n);
        if (world_.pinned_bus && nodes_ == world_.nodes.size()) return bus / *world_.pinned_bus / 1e9;
        return start + std::max(transfer_seconds(size, bus),
                                bus / channels_ / (design_.nvlink.links != 0 ? 22e9 : 6e9));
    }

    std::string log() const {
        std::string lines;
        for (unsigned node = first_; node < first_ + nodes_; ++node) {
            const auto say = [&](const std::string& words) {
                lines += fmt::format("node{}:7:7 [0] NCCL INFO {}\n", node, words);
            };
            const Node& host = world_.nodes[node];
            std::string devices;
            for (const unsigned nic : usable_nics(node))
                devices += fmt::format(" [{}]{}:1/{}", nic, name_of_nic(design_, host, nic),
                                       design_.fabric.is_ethernet ? "RoCE" : "IB");
            const char* net = uses_sockets_ ? "Socket" : design_.fabric.is_efa ? "Libfabric" : "IB";
            say(!host.has_verbs         ? "NET/IB : No device found."
                : design_.fabric.is_efa ? "NET/OFI Selected Provider is efa"
                                        : "NET/IB : Using" + devices);
            say(fmt::format("Using network {}", net));
            if (design_.has_topology_file) say("Loading topology file /opt/topo.xml");
            if (!host.has_gpudirect && !uses_sockets_)
                say("NET/IB : GPU Direct RDMA Disabled for HCA 0 'mlx5_0'");
            if (design_.nvlink.nvls == 0 || !host.has_multicast)
                say("NVLS multicast support is not available on dev 0");
            say(fmt::format("comm 0x1 rank 0 nRanks {} nNodes {} localRanks {}", plan_.ranks(),
                            has_network() ? nodes_ : 1, local_));
            for (unsigned gpu = 0; gpu < local_; ++gpu) {
                const bool is_direct = uses_nvlink(node) || uses_p2p(node, gpu, (gpu + 1) % local_);
                if (local_ > 1)
                    say(fmt::format("Channel 00/0 : 0[0] -> 1[1] via {}",
                                    !is_direct                                 ? "SHM/direct/direct"
                                    : design_.nvlink.joins_nodes && nodes_ > 1 ? "P2P/MNNVL"
                                                                               : "P2P/CUMEM"));
                const End& end = ends(node, gpu)[0];
                if (has_network())
                    say(fmt::format("Channel 00/0 : 0[0] -> 8[0] [send] via NET/{}/{}{}", net, end.nic,
                                    end.is_staged || uses_sockets_ ? "" : "/GDRDMA"));
            }
        }
        return lines + fmt::format("node{}:7:7 [0] NCCL INFO AllReduce: 1 Bytes -> Algo {} proto SIMPLE\n",
                                   first_, algorithm_);
    }

private:
    struct Traffic {
        Loads nvlink, rest;
    };

    bool has_network() const { return nodes_ > 1 && !design_.nvlink.joins_nodes; }
    unsigned next(unsigned node, unsigned step = 1) const { return first_ + (node - first_ + step) % nodes_; }
    const std::vector<End>& ends(unsigned node, unsigned gpu) const {
        return ends_[(node - first_) * local_ + gpu];
    }

    std::string variable(unsigned node, const std::string& name) const {
        for (const Variables* set : {&plan_.variables, &world_.nodes[node].variables})
            if (const auto found = set->find("NCCL_" + name); found != set->end()) return found->second;
        return "";
    }

    bool uses_nvlink(unsigned node) const {
        return design_.nvlink.links != 0 && variable(node, "P2P_DISABLE") != "1";
    }

    static bool are_near(const Slot& a, const Slot& b) {
        return a.pcie_switch && a.pcie_switch == b.pcie_switch;
    }

    bool uses_p2p(unsigned node, unsigned from, unsigned to) const {
        const std::vector<GpuPart>& gpus = world_.nodes[node].gpus;
        return design_.has_peer_access && variable(node, "P2P_DISABLE") != "1" &&
               (are_near(gpus[from].slot, gpus[to].slot) || variable(node, "P2P_LEVEL") == "SYS");
    }

    std::vector<unsigned> usable_nics(unsigned node) const {
        const Node& host = world_.nodes[node];
        const std::string allowed = variable(node, "IB_HCA");
        std::vector<unsigned> nics;
        for (unsigned nic = 0; nic < host.nics.size(); ++nic)
            if (host.nics[nic].works() &&
                (allowed.empty() || contains(allowed, name_of_nic(design_, host, nic))))
                nics.push_back(nic);
        return nics;
    }

    // A GPU with no NIC of its own sends over NVLink to the GPU of another (PXN), or else through host
    // memory.
    std::vector<End> ends_of(unsigned node, unsigned gpu) const {
        const Node& host = world_.nodes[node];
        std::vector<unsigned> nics = usable_nics(node);
        if (host.nics.size() > local_ && local_ > 1) {
            // It stripes evenly over the ports of its own switch.
            std::erase_if(nics,
                          [&](unsigned nic) { return !are_near(host.gpus[gpu].slot, host.nics[nic].slot); });
        } else if (local_ > 1) {
            const auto own = static_cast<unsigned>(gpu * host.nics.size() / local_);
            nics = {std::ranges::count(nics, own) != 0 ? own : nics[own % nics.size()]};
        }
        std::vector<End> all;
        for (const unsigned nic : nics) {
            const bool is_own = are_near(host.gpus[gpu].slot, host.nics[nic].slot);
            const unsigned sender = is_own || !uses_nvlink(node)
                                        ? gpu
                                        : static_cast<unsigned>(std::size_t{nic} * local_ / host.nics.size());
            const bool is_near = are_near(host.gpus[sender].slot, host.nics[nic].slot) &&
                                 design_.is_virtual == design_.has_topology_file;
            all.push_back({node, nic, sender,
                           !host.has_gpudirect || !(is_near || variable(node, "NET_GDR_LEVEL") == "SYS")});
        }
        return all;
    }

    void inside(Traffic& traffic, unsigned node, unsigned from, unsigned to, double bytes) {
        const bool is_linked = uses_nvlink(node);
        Loads& loads = is_linked ? traffic.nvlink : traffic.rest;
        loads.add(is_linked                  ? graph_.over_nvlink(node, from, node, to)
                  : uses_p2p(node, from, to) ? graph_.over_pcie(node, from, to)
                                             : graph_.through_memory(node, from, to),
                  bytes);
        loads.add(graph_.kernels_of(node, from), bytes);
    }

    // On a rail, over two channels.
    void across(Traffic& traffic, unsigned from, unsigned to, unsigned gpu, double bytes) {
        if (uses_sockets_) return traffic.rest.add(graph_.over_tcp(from, to), bytes);
        const std::string qps = variable(from, "IB_QPS_PER_CONNECTION");
        const unsigned flows = design_.fabric.hashed_uplinks == 0
                                   ? 1
                                   : 2 * static_cast<unsigned>(qps.empty() ? 1 : std::stoul(qps));
        const std::vector<End>&senders = ends(from, gpu), &receivers = ends(to, gpu);
        for (std::size_t i = 0; i < senders.size(); ++i)
            for (unsigned flow = 0; flow < flows; ++flow)
                traffic.rest.add(graph_.between(senders[i], receivers[i % receivers.size()], flow),
                                 bytes / flows / static_cast<double>(senders.size()));
    }

    // Stages that are nearly as fast as each other stall each other.
    double seconds_of(const Traffic& traffic, double nvlink_share, double other_share = 0.985) const {
        const double nvlink = design_.nvlink.links == 0 ? 0 : traffic.nvlink.seconds(graph_) / nvlink_share;
        return std::pow(std::pow(nvlink, 5) + std::pow(traffic.rest.seconds(graph_) / other_share, 5), 0.2);
    }

    // Each GPU passes `within` to its neighbour, and each node `between` to the next, over all its rails.
    Traffic around(double within, double between) {
        Traffic traffic;
        for (unsigned node = first_; node < first_ + nodes_; ++node)
            for (unsigned gpu = 0; gpu < local_; ++gpu) {
                // What leaves through a GPU's NIC does not also go to its neighbour, which matters on PCIe.
                if (local_ > 1)
                    inside(traffic, node, gpu, (gpu + 1) % local_,
                           within - (has_network() && design_.nvlink.links == 0 ? between / local_ : 0));
                if (has_network()) across(traffic, node, next(node), gpu, between / local_);
            }
        return traffic;
    }

    double allreduce(double size, double bus) {
        const double gpus = has_network() ? local_ : plan_.ranks();
        const double up_and_down = 2 * size * (nodes_ - 1) / nodes_, of_a_tree = nodes_ > 2 ? 0.8 : 0.985;
        std::map<std::string, double> times{
            {"Ring", seconds_of(around(bus, bus), design_.nvlink.ring)},
            {"Tree", seconds_of(around(2 * size, up_and_down), design_.nvlink.ring * 0.85, of_a_tree)}};
        if (design_.nvlink.nvls != 0 && has_multicast_ && gpus > 4)
            times[has_network() ? "NVLSTree" : "NVLS"] =
                seconds_of(around(size * (1 + 1 / gpus), up_and_down),
                           design_.nvlink.nvls * std::pow(8 / gpus, 0.1), of_a_tree);
        algorithm_ = variable(first_, "ALGO");
        if (!times.contains(algorithm_))
            algorithm_ =
                design_.is_badly_tuned ? "Tree" : std::ranges::min_element(times, {}, [](const auto& time) {
                                                      return time.second;
                                                  })->first;
        return times.at(algorithm_);
    }

    // From every GPU, or from the root alone, one block to each of the others.
    double blocks(double block, bool from_all) {
        Traffic traffic;
        for (unsigned node = first_; node < first_ + (from_all ? nodes_ : 1); ++node)
            for (unsigned gpu = 0; gpu < (from_all ? local_ : 1); ++gpu) {
                for (unsigned step = 1; step < local_; ++step)
                    inside(traffic, node, gpu, (gpu + step) % local_,
                           has_network() ? block : block * (plan_.ranks() - 1) / (local_ - 1));
                for (unsigned step = 1; step < nodes_ && has_network(); ++step)
                    across(traffic, node, next(node, step), gpu, block * local_);
            }
        // Flows meet at their receiver.
        return seconds_of(traffic, design_.nvlink.ring * 0.945, has_network() && nodes_ > 2 ? 0.94 : 0.985);
    }

    double transfer_seconds(double size, double bus) {
        if (plan_.workload == Workload::allreduce) return allreduce(size, bus);
        if (plan_.workload == Workload::alltoall) return blocks(size / plan_.ranks(), true);
        if (plan_.workload == Workload::gather || plan_.workload == Workload::scatter)
            return blocks(size / plan_.ranks(), false);
        if (plan_.workload != Workload::sendrecv) return seconds_of(around(bus, bus), design_.nvlink.ring);

        // One peer gets two channels of 8 GB/s.
        Traffic traffic = around(size, 0);
        for (unsigned node = first_; node < first_ + nodes_ && has_network(); ++node)
            across(traffic, node, next(node), local_ - 1, size);
        return std::max(seconds_of(traffic, design_.nvlink.ring), has_network() ? size / 16e9 : 0);
    }

    const World& world_;
    const Design& design_;
    Graph& graph_;
    const Plan& plan_;
    unsigned local_, first_, nodes_;
    std::vector<std::vector<End>> ends_;  // by rank
    bool uses_sockets_ = false, has_multicast_ = true;
    double channels_ = 64;
    std::string algorithm_ = "Ring";
};

}  // namespace

void pace_nccl(const World& world, Graph& graph, Run& run) {
    Communicator communicator(world, graph, run);
    run.paces.assign(run.ranks.size(), {.seconds = communicator.seconds()});
    run.log = communicator.log();
}

}  // namespace wiregap::sim
