#include "expect/gpu.hpp"

#include <algorithm>
#include <map>

#include "expect/formulas.hpp"

namespace wiregap {
namespace {

// A smaller copy may stay in a GPU's cache.
constexpr Bytes beyond_caches = 256_MiB;

class Loads {
public:
    Seconds longest() const { return longest_; }

    void add(unsigned host, const std::string& part, Direction direction, Seconds time) {
        longest_ = std::max(longest_, times_[{host, part, direction}] += time);
    }

    // Peer-to-peer traffic may stay below a PCIe switch, so only the device's own link is certain.
    void add_pcie(unsigned host, const std::vector<PcieLink>& links, Direction direction, Bytes bytes,
                  bool to_host) {
        for (const PcieLink& link : links)
            if (to_host || &link == &links.back())
                add(host, card_of(link), direction, bytes / pcie_payload_rate(link));
    }

    // A library may route through other GPUs, and so use all of a GPU's NVLinks for one peer.
    void add_peers(unsigned host, const Gpu& from, const Gpu& to, Bytes bytes, bool goes_round) {
        if (&from == &to) return;
        if (from.all_nvlinks == 0 || !from.nvlink_rate) {
            add_pcie(host, from.pcie, Direction::out, bytes, false);
            return add_pcie(host, to.pcie, Direction::in, bytes, false);
        }
        const auto direct = nvlink_rate(from, to);
        if (!direct && !goes_round) return add_pcie(host, from.pcie, Direction::out, bytes, false);
        if (direct && !goes_round) add(host, from.name + to.name, Direction::out, bytes / *direct);
        add(host, from.name, Direction::out, bytes / (*from.nvlink_rate * from.all_nvlinks));
        add(host, to.name, Direction::in, bytes / (*from.nvlink_rate * std::max(to.all_nvlinks, 1U)));
    }

private:
    std::map<std::tuple<unsigned, std::string, Direction>, Seconds> times_;
    Seconds longest_{};
};

void add_copy(Loads& loads, const Cluster& cluster, unsigned rank, const Gpu& gpu, Copy copy, Bytes size) {
    const unsigned host = cluster.ranks[rank].host;
    if (copy.kind == CopyKind::peer)
        return loads.add_peers(host, gpu, cluster.gpu(rank, copy.peer), size, false);
    if (touches_host(copy.kind)) return loads.add_pcie(host, gpu.pcie, Direction::in, size, true);
    if (gpu.memory_rate && size >= beyond_caches)
        loads.add(host, gpu.name, Direction::in, size * 2 / *gpu.memory_rate);
}

}  // namespace

std::optional<PcieLink> narrowest_of(const std::vector<PcieLink>& links) {
    return links.empty() ? std::nullopt : std::optional(std::ranges::min(links, {}, pcie_payload_rate));
}

std::optional<ByteRate> nvlink_rate(const Gpu& from, const Gpu& to) {
    const auto links = from.nvlinks_to.find(to.address);
    if (links == from.nvlinks_to.end() || links->second == 0 || !from.nvlink_rate) return std::nullopt;
    return *from.nvlink_rate * links->second;
}

Seconds time_on_devices(const Cluster& cluster, const Plan& plan, const std::vector<Transfer>& traffic) {
    Loads loads;
    const auto gpu_of = [&](unsigned rank) {
        const auto number = plan.gpu_of(rank);
        return number ? &cluster.gpu(rank, *number) : nullptr;
    };
    for (unsigned rank = 0; is_local(plan.workload) && rank < plan.ranks(); ++rank) {
        const Rank& own = cluster.ranks[rank];
        if (plan.copy && gpu_of(rank) != nullptr)
            add_copy(loads, cluster, rank, *gpu_of(rank), *plan.copy, plan.size);
        if (!plan.disk) continue;
        if (!own.storage || own.storage->pcie.empty() || own.storage->has_holes || !plan.disk->direct)
            return {};
        loads.add_pcie(own.host, own.storage->pcie, Direction::out, plan.size, false);
    }
    const bool is_in_node = transport_of(plan).shares_memory || transport_of(cluster).shares_memory;
    for (const auto& [edge, bytes, message, rail] : traffic) {
        const Gpu* from = gpu_of(edge.from);
        const Gpu* to = gpu_of(edge.to);
        const unsigned host = cluster.ranks[edge.from].host;
        // A library may reach a neighbour's GPU, or its NIC, over NVLink, whatever the transport is.
        const bool is_free = plan.library || plan.transport == cluster.library;
        if (from != nullptr && to != nullptr && is_in_node && !plan.gpu->staged_in_node) {
            loads.add_peers(host, *from, *to, bytes, is_free);
        } else if (!is_free) {
            if (from != nullptr) loads.add_pcie(host, from->pcie, Direction::out, bytes, false);
            if (to != nullptr)
                loads.add_pcie(cluster.ranks[edge.to].host, to->pcie, Direction::in, bytes, false);
        }
    }
    return loads.longest();
}

}  // namespace wiregap
