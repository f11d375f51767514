#include "diagnosis/gpu_steps.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backend/libraries/libraries.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/rules/rule.hpp"
#include "expect/formulas.hpp"
#include "expect/gpu.hpp"
#include "model/fabric.hpp"

namespace wiregap {
namespace {

// Healthy copies reach 80 to 90% of NVLink or of a GPU's memory, and NCCL 75 to 85% of NVLink.
constexpr double usual_share = 0.7;

Step blame(const char* id, std::string label, std::string evidence, std::vector<unsigned> ranks = {}) {
    const Rule& rule = *find_rule(id);
    return {rule.layer, id, std::move(label), std::move(evidence), std::string(rule.fix), std::move(ranks)};
}

Step unexplained_step(std::string label, std::string evidence) {
    return {Layer::unexplained, "unexplained", std::move(label), std::move(evidence),
            "Try another GPU or slot, and run wiregap topo as root, which can read ACS and the IOMMU."};
}

std::optional<Step> acs_between(const Host& host, const std::string& a, const std::string& b,
                                const std::string& label) {
    std::vector<std::string> guilty;
    for (const PciDevice* bridge : bridges_between(host, a, b))
        if (bridge->acs_redirect == true) guilty.push_back(bridge->address);
    if (guilty.empty() || host.system.virtual_machine == true) return std::nullopt;
    return blame("acs-redirect", label,
                 fmt::format("ACS on {} sends the traffic between {} and {} up through the CPU",
                             fmt::join(guilty, ", "), a, b));
}

// What both of its ends could do. A slot of an older generation is no fault.
PcieLink at_its_best(const Host& host, PcieLink link) {
    const PciDevice* device = find_pci(host, link.address);
    const PciDevice* slot = device != nullptr ? find_pci(host, device->parent) : nullptr;
    if (slot != nullptr && slot->slot_gigatransfers)
        link.gigatransfers =
            std::max(link.gigatransfers, std::min(link.max_gigatransfers, *slot->slot_gigatransfers));
    link.width = std::max(link.width, link.max_width);
    return link;
}

struct Ends {
    unsigned rank;
    const Gpu* from;
    const Gpu* to;  // null for host memory
};

Ends ends_of(const Cluster& cluster, const Plan& plan) {
    const auto gpu = [&](unsigned rank) { return &cluster.gpu(rank, plan.gpu_of(rank).value()); };
    if (!plan.copy) return {plan.pairs[0].from, gpu(plan.pairs[0].from), gpu(plan.pairs[0].to)};
    unsigned rank = 0;
    while (!plan.gpu_of(rank)) ++rank;
    if (touches_host(plan.copy->kind)) return {rank, gpu(rank), nullptr};
    return {rank, gpu(rank),
            plan.copy->kind == CopyKind::peer ? &cluster.gpu(rank, plan.copy->peer) : gpu(rank)};
}

Step copy_step(const Cluster& cluster, const Measurement& m, Ends ends, bool is_usual) {
    const auto [rank, from, to] = ends;
    const std::string label = to == nullptr ? "a pinned copy" : to == from ? "a copy" : "a peer copy";
    if (is_usual)
        return {Layer::accounting, "link-overhead", label,
                "A copy gets as much as such hardware gives in practice"};
    if (to == nullptr || to == from) return unexplained_step(label, "A large copy moves this much");
    const std::string pair = fmt::format("{} and {}", from->name, to->name);
    if (m.paths.contains(DataPath::staged_in_node))
        return blame("gpu-p2p-unavailable", "no peer access",
                     fmt::format("{} cannot reach each other{}, so a copy goes through host memory", pair,
                                 cluster.why_staged_in_node ? " (" + *cluster.why_staged_in_node + ')' : ""));
    const auto distance = nvlink_rate(*from, *to) ? std::nullopt : from->distance_to(to->name);
    if (distance && !avoids_cpu(*distance))
        return blame("p2p-through-cpu", label,
                     fmt::format("{} are {} apart, so the CPU forwards their copies", pair, name(*distance)));
    const auto acs =
        distance ? acs_between(cluster.host_of(rank), from->address, to->address, label) : std::nullopt;
    return acs.value_or(unexplained_step(label, "A large copy between " + pair + " moves this much"));
}

std::optional<Step> far_from_its_nic(const Cluster& cluster, const Plan& plan, unsigned rank, ByteRate rate) {
    const auto number = plan.gpu_of(rank);
    if (!number) return std::nullopt;
    const Gpu& gpu = cluster.gpu(rank, *number);
    const Nic& nic = *cluster.port(rank, plan.devices[rank]).nic;
    if (!gpu.pcie.empty() && fills_pcie(gpu.pcie.back(), rate)) return saturated_pcie(gpu.pcie.back(), {});
    const auto distance = gpu.distance_to(nic.name);
    if (!distance || gpu.pcie.empty()) return std::nullopt;
    if (avoids_cpu(*distance))
        return acs_between(cluster.host_of(rank), gpu.address, nic.address, "GPU memory");
    Step step = blame("nic-gpu-distance", "GPU memory, far",
                      fmt::format("{} is {} from {}, and on GPU memory instead of host memory an edge moves",
                                  cluster.describe(rank, nic.name), name(*distance), gpu.name));
    if (gpu.nic && *gpu.nic != plan.devices[rank])
        step.remedy = fmt::format("Use {} with {}.", *gpu.nic, gpu.name);
    return step;
}

bool has_a_far_nic(const Cluster& cluster, const Plan& plan) {
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        const Gpu& gpu = cluster.gpu(rank, plan.gpu_of(rank).value());
        if (const auto distance = gpu.distance_to(cluster.port(rank, plan.devices[rank]).nic->name);
            distance && !avoids_cpu(*distance))
            return true;
    }
    return false;
}

bool has_a_far_peer(const Cluster& cluster) {
    for (unsigned rank = 1; rank < cluster.ranks.size(); ++rank)
        if (!avoids_cpu(distance_between(cluster, {0, rank}))) return true;
    return false;
}

}  // namespace

Distance distance_between(const Cluster& cluster, Edge edge) {
    const Gpu& from = cluster.gpu(edge.from, cluster.ranks[edge.from].gpu.value());
    const Gpu& to = cluster.gpu(edge.to, cluster.ranks[edge.to].gpu.value());
    return &from == &to || nvlink_rate(from, to) ? Distance::nvlink
                                                 : from.distance_to(to.name).value_or(Distance::one_switch);
}

void descend_to_copy(Descent& descent, const Cluster& cluster, const Measurement& m) {
    // A ceiling that was beaten is wrong.
    if (!m.ceiling || m.rate() / *m.ceiling > ceiling_tolerance)
        return descent.start(unrated_copy, m.rate(), &m);
    const Ends ends = ends_of(cluster, m.plan);
    const bool is_pcie = ends.to == nullptr || (ends.to != ends.from && !nvlink_rate(*ends.from, *ends.to));
    std::vector<PcieLink> links = ends.from->pcie;
    if (ends.to != nullptr && !links.empty())
        links = {links.back(), ends.to->pcie.empty() ? links.back() : ends.to->pcie.back()};
    const auto link = narrowest_of(links);
    if (!is_pcie || !link) {
        descent.start(ends.to == ends.from ? "GPU memory, read and written" : "NVLink, one direction",
                      *m.ceiling);
        return descent.measure(copy_step(cluster, m, ends, m.rate() / *m.ceiling >= usual_share), m);
    }
    for (PcieLink& each : links) each = at_its_best(cluster.host_of(ends.rank), each);
    const PcieLink best = narrowest_of(links).value_or(*link);
    const ByteRate rating = *m.ceiling * (pcie_payload_rate(best) / pcie_payload_rate(*link));
    descent.start(fmt::format("PCIe {:g} GT/s x{}, payload", best.gigatransfers, best.width), rating);
    Step narrow = narrow_pcie(*link, "it could");
    narrow.fixed_command = m.command;
    descent.derive(std::move(narrow), *m.ceiling);
    const bool is_both = m.plan.copy && m.plan.copy->kind == CopyKind::both;
    descent.measure(
        copy_step(cluster, m, ends,
                  is_both ? m.rate() / *m.ceiling >= usual_share
                          : fills_pcie(*link, pcie_payload_rate(*link) * (m.rate() / *m.ceiling))),
        m);
}

Step all_peers_step(const Cluster& cluster, const Measurement& all) {
    const std::string label = "all at once";
    std::set<const Gpu*> senders;
    for (const Edge edge : all.plan.pairs) {
        if (!senders.insert(&cluster.gpu(edge.from, all.plan.gpu_of(edge.from).value())).second)
            return {Layer::accounting, "shared-gpu", label, "Ranks share a GPU, and each moves"};
    }
    if (all.ceiling && all.rate() / *all.ceiling >= usual_share)
        return {Layer::accounting, "link-overhead", label,
                "With all at once, each copy gets what its links give in practice"};
    const auto crosses_cpu = [&](Edge edge) { return !avoids_cpu(distance_between(cluster, edge)); };
    if (std::ranges::any_of(all.plan.pairs, crosses_cpu) && !all.paths.contains(DataPath::staged_in_node))
        return blame("p2p-through-cpu", label,
                     "The CPU forwards some of the copies, and with all at once each moves");
    return unexplained_step(label, "With all at once, each copy moves");
}

Step gpu_memory_step(const Cluster& cluster, const Measurement& m) {
    if (m.paths.contains(DataPath::staged))
        return cluster.transport == "verbs"
                   ? blame("gdr-off", "GPU memory, staged",
                           fmt::format("GPU data is staged through host memory, since {}. Beside host memory "
                                       "on the same NICs an edge moves",
                                       cluster.why_staged.value_or("")))
                   : Step{Layer::accounting, "host-staging", "GPU memory, staged",
                          cluster.transport + " reaches only host memory"};
    if (m.paths.contains(DataPath::staged_in_node))
        return {Layer::accounting, "host-staging", "GPU memory, staged",
                "A rank has host memory, so the data passes through shared memory"};
    for (std::size_t pair = 0; pair < m.plan.pairs.size(); ++pair) {
        const ByteRate rate = m.pair_rate(pair);
        if (m.rate() / real(m.plan.pairs.size()) * counting_factor < rate) continue;
        for (const unsigned rank : {m.plan.pairs[pair].from, m.plan.pairs[pair].to}) {
            auto step = far_from_its_nic(cluster, m.plan, rank, rate);
            if (!step) continue;
            step->ranks = {rank};
            return *step;
        }
    }
    return unexplained_step("GPU memory",
                            "On GPU memory instead of host memory, on the same NICs, an edge moves");
}

static Step collective_step(const Record& record, const Measurement& m, ByteRate allowed) {
    const std::string label =
        m.plan.moe
            ? "a batch of " + std::to_string(m.plan.moe->tokens)
            : fmt::format("{}, {}", m.plan.library ? "NCCL" : name(m.plan.algorithm), text(m.plan.size));
    if (!m.plan.library)
        return {Layer::accounting, "kernel-launches", label,
                "wiregap's CPU launches each copy and sum, where NCCL's kernels would not wait for it"};
    if (m.rate() / allowed >= usual_share)
        return {Layer::accounting, "link-overhead", label,
                "NCCL gets as much of its edges as it does on healthy machines"};
    const Cluster& cluster = record.cluster;
    const std::string route = m.route ? m.route->summary : "";
    if (contains(route, "NET/Socket") && cluster.transport == "verbs")
        return blame("socket-fallback", label,
                     "NCCL sends between nodes over TCP, beside RDMA ports that work");
    const auto by_choice = [&](const char* ends, const char* variable) {
        return Step{Layer::library, "library-overhead", label,
                    fmt::format("NCCL runs {}, as it chooses to where the CPU is between {}", route, ends),
                    fmt::format("Try {}=SYS, which is not always faster.", variable)};
    };
    if (m.paths.contains(DataPath::staged) && cluster.transport == "verbs" && !cluster.why_staged)
        return has_a_far_nic(cluster, m.plan)
                   ? by_choice("a GPU and its NIC", "NCCL_NET_GDR_LEVEL")
                   : blame("gdr-off", label,
                           "NCCL stages GPU data through host memory, where GPUDirect RDMA works");
    if (cluster.transport == "shm" && !cluster.why_staged_in_node && !m.paths.contains(DataPath::peer) &&
        !m.paths.contains(DataPath::unseen))
        return has_a_far_peer(cluster)
                   ? by_choice("two GPUs", "NCCL_P2P_LEVEL")
                   : blame("gpu-p2p-unavailable", label, "NCCL runs " + route + ", where a peer copy works");
    return {Layer::library, "library-overhead", label,
            "NCCL runs " + route + ", and beside what its edges allow it moves",
            std::string(find_library("nccl").advice)};
}

// A fix is a variable, which the same command then shows.
Step gpu_collective_step(const Record& record, const Measurement& m, ByteRate allowed) {
    Step step = collective_step(record, m, allowed);
    step.fixed_command = m.command;
    return step;
}

Step by_its_path(Step step, const Cluster& cluster, const Measurement& measurement) {
    if (step.cause == "read-and-copy") {
        const std::string engine = fmt::format("--engine {}", name(measurement.plan.disk.value().engine));
        step.fixed_command = measurement.command;
        if (const std::size_t at = step.fixed_command.rfind(engine); at != std::string::npos)
            step.fixed_command.replace(at, engine.size(), "--engine all");
    }
    if (step.cause != "library-overhead") return step;
    if (cluster.why_staged && measurement.paths.contains(DataPath::staged)) {
        step.evidence =
            fmt::format("GPU data is staged through host memory, since {}. Beside a peer copy it moves",
                        *cluster.why_staged);
        step.remedy = "Use a build of UCX with CUDA support, and keep cuda_copy and cuda_ipc in UCX_TLS.";
    }
    if (!measurement.paths.contains(DataPath::gds_compat)) return step;
    step = blame(
        "gds-compat-mode", step.label + ", compat",
        "cuFile runs in compatibility mode, through host memory. Beside plain I/O on host memory it moves");
    step.fixed_command = measurement.command;
    return step;
}

}  // namespace wiregap
