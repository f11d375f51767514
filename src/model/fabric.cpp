#include "model/fabric.hpp"

#include <algorithm>
#include <tuple>

#include "base/strings.hpp"

namespace wiregap {
namespace {

constexpr std::size_t deepest_tree = 32;  // also ends a loop in a tree that was read from a file

auto merit_of(PortRef ref) {
    const BitRate rate = ref.nic->software ? BitRate{} : ref.port->rate.value_or(BitRate{});
    return std::tuple(!ref.nic->software, rate, is_infiniband(ref.port->framing));
}

std::vector<PortRef> best_of(std::vector<PortRef> ports) {
    if (ports.empty()) return ports;
    // A rate that is known for some ports only says nothing of the others.
    const bool all_rated = std::ranges::all_of(ports, [](PortRef ref) { return ref.port->rate.has_value(); });
    const auto merit = [&](PortRef ref) {
        auto [hardware, rate, infiniband] = merit_of(ref);
        return std::tuple(hardware, all_rated ? rate : BitRate{}, infiniband);
    };
    const auto best = merit(std::ranges::max(ports, {}, merit));
    std::erase_if(ports, [&](PortRef ref) { return merit(ref) != best; });
    return ports;
}

using Way = std::vector<const PciDevice*>;

// Removes the bridges that the two paths share, and says whether there were any.
bool drop_common(Way& a, Way& b) {
    const std::size_t before = a.size();
    while (a.size() > 1 && b.size() > 1 && a.back() == b.back()) {
        a.pop_back();
        b.pop_back();
    }
    return a.size() != before;
}

std::optional<Distance> distance_between(Way a, Way b) {
    if (a.empty() || b.empty()) return std::nullopt;
    if (drop_common(a, b)) return a.size() <= 2 && b.size() <= 2 ? Distance::one_switch : Distance::switches;
    if (!a.back()->parent.starts_with("pci") || !b.back()->parent.starts_with("pci")) return std::nullopt;
    if (a.back()->parent == b.back()->parent) return Distance::host_bridge;
    return a.front()->numa == b.front()->numa ? Distance::numa_node : Distance::system;
}

void assign_nics(Host& host) {
    const std::vector<PortRef> ports = fabric_ports(host);
    const auto distance = [](const Gpu& gpu, PortRef ref) {
        return gpu.distance_to(ref.nic->name).value_or(Distance::system);
    };
    std::map<const Port*, unsigned> users;
    for (Gpu& gpu : host.gpus) gpu.nic.reset();
    for (const Distance reach : {Distance::one_switch, Distance::switches, Distance::host_bridge,
                                 Distance::numa_node, Distance::system}) {
        for (Gpu& gpu : host.gpus) {
            // The number of switches or host bridges crossed hardly matters, so the load decides.
            const auto cost = [&](PortRef ref) {
                const Distance far = distance(gpu, ref);
                return std::tuple(!avoids_cpu(far), far == Distance::system, users[ref.port], far);
            };
            const auto is_within = [&](PortRef ref) {
                return gpu.distances.contains(ref.nic->name) && distance(gpu, ref) <= reach;
            };
            if (gpu.nic || std::ranges::none_of(ports, is_within)) continue;
            const PortRef chosen = std::ranges::min(ports, {}, cost);
            ++users[chosen.port];
            gpu.nic = device_name(chosen);
        }
    }
}

}  // namespace

bool is_near_a_gpu(const Host& host, const Nic& nic) {
    return std::ranges::any_of(host.gpus, [&](const Gpu& gpu) {
        return avoids_cpu(gpu.distance_to(nic.name).value_or(Distance::system));
    });
}

std::vector<PortRef> fabric_ports(const Host& host) {
    std::vector<PortRef> ports = ports_of(host);
    const bool any_known = std::ranges::any_of(ports, [](PortRef ref) { return ref.port->state_known; });
    std::erase_if(
        ports, [&](PortRef ref) { return !is_rdma(ref.port->framing) || (any_known && !ref.port->active); });
    std::vector<PortRef> best = best_of(ports);
    std::erase_if(ports, [&](PortRef ref) { return !is_near_a_gpu(host, *ref.nic); });
    std::vector<PortRef> near = best_of(ports);
    if (near.empty()) return best;
    // A GPU's own port stays its own when it has lost speed.
    const PortRef usual = near[0];
    std::erase_if(ports, [&](PortRef ref) {
        return usual.nic->model.empty() || ref.nic->model != usual.nic->model ||
               ref.port->framing != usual.port->framing;
    });
    if (ports.size() > near.size()) near = ports;

    const auto is_served = [&](const Gpu& gpu) {
        return std::ranges::any_of(near, [&](PortRef ref) {
            return avoids_cpu(gpu.distance_to(ref.nic->name).value_or(Distance::system));
        });
    };
    const auto rate = [](PortRef ref) { return ref.port->rate.value_or(BitRate{}).bits_per_s; };
    const bool is_alike = merit_of(usual) == merit_of(best[0]) ||
                          (near.size() > best.size() && 2 * rate(usual) >= rate(best[0]));
    const auto served = static_cast<std::size_t>(std::ranges::count_if(host.gpus, is_served));
    return is_alike && 2 * served > host.gpus.size() ? near : best;
}

std::pair<std::vector<PortRef>, std::vector<std::string>> ports_down_beside_gpus(const Host& host) {
    const std::vector<PortRef> fabric = fabric_ports(host);
    std::vector<PortRef> down;
    std::vector<std::string> gpus;
    for (const Gpu& gpu : host.gpus) {
        const auto is_near = [&](PortRef ref) {
            return avoids_cpu(gpu.distance_to(ref.nic->name).value_or(Distance::system));
        };
        if (fabric.empty() || std::ranges::any_of(fabric, is_near)) continue;
        for (const PortRef ref : ports_of(host)) {
            const std::string &model = ref.nic->model, &usual = fabric[0].nic->model;
            const bool is_alike =
                (model.empty() || usual.empty() || model == usual) &&
                (ref.port->framing == Framing::rdma ||
                 is_infiniband(ref.port->framing) == is_infiniband(fabric[0].port->framing));
            if (ref.port->active || ref.port->awaits_manager || !is_near(ref) || !is_alike) continue;
            if (std::ranges::count(down, ref.port, &PortRef::port) == 0) down.push_back(ref);
            gpus.push_back(gpu.name);
            break;
        }
    }
    return {down, gpus};
}

bool is_grace(const std::string& gpu_model) {
    return contains(gpu_model, "GH200") || contains(gpu_model, " GB");
}

const PciDevice* find_pci(const Host& host, const std::string& address) {
    const auto found = std::ranges::find(host.pci, address, &PciDevice::address);
    return address.empty() || found == host.pci.end() ? nullptr : &*found;
}

PcieLink at_its_best(const Host& host, PcieLink link) {
    const PciDevice* device = find_pci(host, link.address);
    const PciDevice* slot = device != nullptr ? find_pci(host, device->parent) : nullptr;
    if (slot != nullptr && slot->slot_gigatransfers)
        link.gigatransfers =
            std::max(link.gigatransfers, std::min(link.max_gigatransfers, *slot->slot_gigatransfers));
    link.width = std::max(
        link.width, std::min(link.max_width,
                             slot != nullptr ? slot->slot_width.value_or(link.max_width) : link.max_width));
    return link;
}

std::vector<const PciDevice*> way_up(const Host& host, const std::string& address) {
    Way way;
    for (const PciDevice* at = find_pci(host, address); at != nullptr && way.size() < deepest_tree;
         at = find_pci(host, at->parent))
        way.push_back(at);
    return way;
}

std::vector<const PciDevice*> bridges_between(const Host& host, const std::string& a, const std::string& b) {
    Way first = way_up(host, a);
    Way second = way_up(host, b);
    drop_common(first, second);
    first.insert(first.end(), second.begin(), second.end());
    std::erase_if(first, [](const PciDevice* device) { return device->kind != PciKind::bridge; });
    return first;
}

void work_out_paths(Host& host) {
    std::map<std::string, Way> ways;
    for (Nic& nic : host.nics) {
        const Way& way = ways[nic.name] = way_up(host, nic.address);
        if (!nic.pcie.empty()) continue;
        for (const PciDevice* device : way)
            if (device->link) nic.pcie.insert(nic.pcie.begin(), *device->link);
    }
    for (const Gpu& gpu : host.gpus) ways[gpu.name] = way_up(host, gpu.address);
    for (Gpu& gpu : host.gpus)
        for (const auto& [other, way] : ways)
            if (const auto distance = distance_between(ways[gpu.name], way); distance && other != gpu.name)
                gpu.distances.emplace(other, *distance);
    assign_nics(host);
}

}  // namespace wiregap
