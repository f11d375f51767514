// Plain RDMA writes on the ports that NCCL uses. A collective waits for its slowest rail, and cannot say
// which that is.
#include "evidence/measurements.hpp"
#include "expect/machine.hpp"
#include "experiment/nccl_experiments.hpp"
#include "model/fabric.hpp"
#include "model/thresholds.hpp"
#include "plan/planner.hpp"
#include "plan/rails.hpp"

namespace wiregap {
namespace {

class Rails {
public:
    Rails(const Request& request, const Machine& machine, Series& series)
        : request_(request),
          cluster_(series.cluster()),
          machine_(machine),
          series_(series),
          nodes_(nodes_for_nccl(cluster_)),
          devices_(cluster_.devices()) {
        for (const std::vector<unsigned>& node : nodes_) {
            std::map<std::string, unsigned> owners;
            for (const unsigned rank : node) {
                unsigned& owner = owners.emplace(cluster_.ranks[rank].device, rank).first->second;
                if (distance_of(rank) < distance_of(owner)) owner = rank;
            }
            for (const auto& [device, rank] : owners) owners_.insert(rank);
        }
        // Only there does NCCL let the NIC reach into the GPU.
        on_gpus_ = !cluster_.why_staged &&
                   std::ranges::all_of(owners_, [&](unsigned rank) { return avoids_cpu(distance_of(rank)); });
    }

    void run(Experiments& experiments) {
        std::optional<std::pair<ByteRate, Edge>> slowest;
        std::vector<std::string> devices;
        for (const std::vector<std::string>& layer : layers()) {
            devices_ = layer;
            if (const auto own = slowest_among_all(); own && (!slowest || own < slowest))
                std::tie(slowest, devices) = std::pair(own, layer);
        }
        devices_ = devices;
        if (!slowest || machine_.rail(on_gpus_) / slowest->first <= counting_factor) return;
        const Edge pair = slowest->second;
        const auto alone = series_.try_rung({RungKind::slowest_rail, plan({pair}, on_gpus_)},
                                            "the slowest rail alone", series_.unit() / 2);
        if (!alone || machine_.rail(on_gpus_) / alone->rate() <= counting_factor) return;
        if (on_gpus_)
            series_.try_rung({RungKind::rail_on_host_memory, plan({pair}, false)}, "that rail on host memory",
                             series_.unit() / 2);
        experiments.slow_ends = slow_ends(pair, alone->rate());
    }

private:
    // Each is a device for every rank. Where a GPU has several ports, as with EFA, they take turns.
    std::vector<std::vector<std::string>> layers() const {
        std::vector<std::vector<std::string>> all{cluster_.devices()};
        const unsigned count = ports_a_gpu();
        const auto rails =
            count > 1 ? default_rails(cluster_, count) : std::vector<std::vector<std::string>>();
        for (unsigned layer = 1; layer < count; ++layer) {
            all.push_back(all[0]);
            for (std::size_t rank = 0; rank < rails.size(); ++rank) {
                const std::string& device = rails[rank][layer % rails[rank].size()];
                const auto own = static_cast<unsigned>(rank);
                // A GPU that has lost a port must not borrow its neighbour's.
                if (distance_to(own, device) <= distance_of(own)) all.back()[rank] = device;
            }
        }
        return all;
    }

    unsigned ports_a_gpu() const {
        return machine_.gpus > 1 && !cluster_.steers_library ? std::max(machine_.nics / machine_.gpus, 1U)
                                                             : 1;
    }

    Distance distance_to(unsigned rank, const std::string& device) const {
        return cluster_.gpu(rank, cluster_.ranks[rank].gpu.value())
            .distance_to(cluster_.port(rank, device).nic->name)
            .value_or(Distance::system);
    }
    Distance distance_of(unsigned rank) const { return distance_to(rank, cluster_.ranks[rank].device); }

    // The rank that has a port of its own for the node's GPU of this number.
    std::optional<unsigned> owner_at(std::size_t node, std::size_t rail) const {
        const std::vector<unsigned>& ranks = nodes_[node % nodes_.size()];
        return rail < ranks.size() && owners_.contains(ranks[rail]) ? std::optional(ranks[rail])
                                                                    : std::nullopt;
    }

    Plan plan(std::vector<Edge> pairs, bool on_gpus) const {
        Request raw = request_on_the_path_of(request_, std::move(pairs));
        raw.pin = Pin::all;
        if (!on_gpus) {
            raw.gpus.clear();
            raw.allocation.reset();
            raw.gpu_path.reset();
        }
        // A single flow would measure the luck of its hash.
        if (is_roce(cluster_.port(0, cluster_.ranks[0].device).port->framing)) raw.qps = 8;
        const Bytes message =
            std::clamp(Bytes{std::bit_floor((machine_.rail(on_gpus) * Seconds{0.002}).count)}, 16_KiB, 1_MiB);
        return plan_for(raw, cluster_, devices_, message, {.in_flight = message * 16});
    }

    std::optional<std::pair<ByteRate, Edge>> slowest_among_all() {
        // A ring goes to the next node. Half of an all-to-all crosses the middle of the fabric.
        const std::size_t shift = request_.workload == Workload::alltoall ? nodes_.size() / 2 : 1;
        // Host memory cannot feed all the ports of a large server, so there they take turns.
        const auto waves =
            on_gpus_ ? 1
                     : std::min(machine_.nics / ports_a_gpu(),
                                static_cast<unsigned>(std::ceil(machine_.network * 2 / ports_a_gpu() /
                                                                threshold::busy_memory)));
        std::vector<std::vector<Edge>> pairs(waves);
        for (std::size_t node = 0; node < nodes_.size(); ++node)
            for (std::size_t rail = 0, turn = 0; rail < nodes_[node].size(); ++rail)
                if (const auto from = owner_at(node, rail), to = owner_at(node + shift, rail); from && to)
                    pairs[turn++ % waves].push_back({*from, *to});

        std::optional<std::pair<ByteRate, Edge>> slowest;
        for (const std::vector<Edge>& wave : pairs) {
            if (wave.empty()) continue;
            const auto all = series_.try_rung({RungKind::rails, plan(wave, on_gpus_)},
                                              on_gpus_ ? "all rails, on GPU memory" : "rails, on host memory",
                                              series_.unit() / waves / ports_a_gpu());
            if (!all) break;
            for (std::size_t i = 0; i < wave.size(); ++i)
                if (!slowest || all->pair_rate(i) < slowest->first) slowest = {all->pair_rate(i), wave[i]};
        }
        return slowest;
    }

    // Those ends of a slow pair that are slow with a third node too.
    std::vector<unsigned> slow_ends(Edge pair, ByteRate rate) {
        const auto has = [](const std::vector<unsigned>& node, unsigned rank) {
            return std::ranges::count(node, rank) != 0;
        };
        const auto own = std::ranges::find_if(nodes_, [&](const auto& node) { return has(node, pair.from); });
        const auto rail = static_cast<std::size_t>(std::ranges::find(*own, pair.from) - own->begin());
        for (std::size_t node = 0; node < nodes_.size(); ++node) {
            const auto third = owner_at(node, rail);
            if (!third || *third == pair.from || *third == pair.to) continue;
            std::vector<unsigned> ends;
            for (const Edge edge : {Edge{pair.from, *third}, Edge{*third, pair.to}}) {
                const auto other = series_.glance_at(plan({edge}, on_gpus_));
                if (!other) return {};
                if (*other / rate < machine_.rail(on_gpus_) / *other)
                    ends.push_back(edge.from == pair.from ? pair.from : pair.to);
            }
            return ends;
        }
        return {};
    }

    const Request& request_;
    const Cluster& cluster_;
    const Machine& machine_;
    Series& series_;
    std::vector<std::vector<unsigned>> nodes_;
    std::vector<std::string> devices_;  // of the layer under test
    std::set<unsigned> owners_;         // for each port, the rank whose GPU is nearest to it
    bool on_gpus_;
};

}  // namespace

void test_rails(const Request& request, const Machine& machine, Series& series, Experiments& experiments) {
    Rails(request, machine, series).run(experiments);
}

}  // namespace wiregap
