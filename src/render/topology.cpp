#include <fmt/format.h>

#include <algorithm>

#include "evidence/job.hpp"
#include "model/fabric.hpp"
#include "render/terminal.hpp"
#include "render/wording.hpp"

namespace wiregap {
namespace {

std::string one_of(std::optional<bool> value, const char* yes, const char* no) {
    return !value ? "unknown" : *value ? yes : no;
}

std::string best_gid(const Port& port) {
    const auto merit = [](const GidEntry& gid) {
        return std::tuple(gid.v2 == true, !gid.is_link_local(), gid.gid.starts_with("0000"));
    };
    if (port.gids.empty() || !is_roce(port.framing)) return "";
    const GidEntry& best = *std::ranges::max_element(port.gids, {}, merit);
    return fmt::format("{} ({}{})", best.index, best.is_link_local() ? "link-local" : "routable",
                       !best.v2   ? ""
                       : *best.v2 ? " v2"
                                  : " v1");
}

std::string device_words(const Host& host, const PciDevice& device) {
    std::vector<std::string> parts{device.address};
    for (const Gpu& gpu : host.gpus)
        if (gpu.address == device.address) parts.push_back(gpu.name);
    for (const Nic& nic : host.nics)
        if (nic.address == device.address) parts.push_back(nic.name);
    if (device.kind == PciKind::bridge)
        parts.emplace_back(device.parent.starts_with("pci") ? "root port" : device.link ? "switch" : "port");
    if (!device.model.empty()) parts.push_back(device.model);
    if (device.link) parts.push_back(link_words(*device.link));
    if (device.kind == PciKind::bridge && device.acs_redirect == true) parts.emplace_back("ACS redirects");
    if (device.ats == true) parts.emplace_back("ATS");
    return printable(fmt::format("{}", fmt::join(parts, "  ")));
}

std::string branches(const Host& host, const std::string& parent, const std::string& margin) {
    std::string lines;
    auto left = std::ranges::count(host.pci, parent, &PciDevice::parent);
    for (const PciDevice& device : host.pci) {
        if (device.parent != parent) continue;
        const bool is_last = --left == 0;
        lines += margin + (is_last ? "└─ " : "├─ ") + device_words(host, device) + '\n';
        lines += branches(host, device.address, margin + (is_last ? "   " : "│  "));
    }
    return lines;
}

std::string tree(const Host& host) {
    std::map<std::string, std::optional<unsigned>> roots;
    for (const PciDevice& device : host.pci)
        if (find_pci(host, device.parent) == nullptr) roots.emplace(device.parent, device.numa);
    std::string lines;
    for (const auto& [root, numa] : roots)
        lines += "  " + printable(root) + (numa ? fmt::format(", NUMA node {}", *numa) : "") + '\n' +
                 branches(host, root, "  ");
    return lines.empty() ? "" : lines + '\n';
}

// Names come from files that others wrote, and these lines are meant for a shell.
bool is_plain(const std::string& name) {
    return std::ranges::all_of(
        name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; });
}

std::string pairing(const Host& host, Style style) {
    const std::vector<PortRef> fabric = fabric_ports(host);
    std::vector<std::string> by_gpu;
    std::vector<std::string> distinct;
    for (const Gpu& gpu : host.gpus) {
        const auto port = std::ranges::find(fabric, gpu.nic.value_or(""), device_name);
        if (port == fabric.end() || !is_plain(port->nic->name) || port->nic->name.starts_with("NIC"))
            continue;
        by_gpu.push_back(port_name(*port));
        if (std::ranges::count(distinct, by_gpu.back()) == 0) distinct.push_back(by_gpu.back());
    }
    std::string lines = host.gpus.empty() ? "" : columns(gpu_rows(host), style) + '\n';
    if (host.gpus.empty() && host.is_whole())
        for (const PortRef ref : fabric)
            if (is_plain(ref.nic->name)) distinct.push_back(by_gpu.emplace_back(port_name(ref)));
    if (by_gpu.empty() || by_gpu.size() < host.gpus.size()) return lines;
    lines +=
        style.dim(fmt::format("  # {}For each rank's own process. A program that spawns its ranks must set "
                              "the last two lines in each.\n",
                              fabric[0].port->state_known ? "" : "If those ports are active.\n  # "));
    lines += fmt::format("  nics=({})\n", fmt::join(by_gpu, " "));
    lines += fmt::format(
        "  nic=${{nics[${{LOCAL_RANK:-${{OMPI_COMM_WORLD_LOCAL_RANK:-${{SLURM_LOCALID:?}}}}}} % {}]}}\n",
        by_gpu.size());
    lines += fmt::format("  export CUDA_DEVICE_ORDER=PCI_BUS_ID NCCL_IB_HCA=={}\n", fmt::join(distinct, ","));
    return lines +
           "  export UCX_NET_DEVICES=$nic\n  export NVSHMEM_ENABLE_NIC_PE_MAPPING=1 "
           "NVSHMEM_HCA_LIST=$nic\n\n";
}

std::string counts_and_ports(const Cluster& cluster, const Host& host, Style style) {
    const std::vector<PortRef> ports = ports_of(host);
    const auto active =
        static_cast<std::size_t>(std::ranges::count_if(ports, [](PortRef ref) { return ref.port->active; }));
    std::vector<std::string> parts;
    if (!host.gpus.empty() || host.is_whole()) parts.push_back(counted(host.gpus.size(), "GPU"));
    if (!host.nics.empty() || host.is_whole())
        parts.push_back(counted(host.nics.size(), host.is_whole() ? "RDMA NIC" : "NIC"));
    if (std::ranges::any_of(ports, [](PortRef ref) { return ref.port->state_known; }))
        parts.push_back(counted(active, "active port"));
    if (parts.empty()) return "";
    const std::string table = columns(port_rows(host), style);
    return style.bold(printable(fmt::format("{}: {}", name_of(cluster, host), fmt::join(parts, ", ")))) +
           "\n\n" + table + (table.empty() ? "" : "\n");
}

}  // namespace

std::string link_words(const PcieLink& link) {
    return fmt::format("{:g} GT/s x{}{}", link.gigatransfers, link.width,
                       link.is_downgraded()
                           ? fmt::format(" (of {:g} GT/s x{})", link.max_gigatransfers, link.max_width)
                           : "");
}

Rows port_rows(const Host& host) {
    const std::vector<PortRef> fabric = fabric_ports(host);
    Rows rows{{"port", "state", "link layer", "rate", "MTU", "interface", "best GID", "NUMA", "PCIe", "use"}};
    for (const PortRef ref : ports_of(host)) {
        const Port& port = *ref.port;
        if (!port.state_known && port.framing == Framing::rdma && ref.nic->address.empty()) continue;
        const PciDevice* device = find_pci(host, ref.nic->address);
        const auto link = narrowest_link(host, ref.nic->address);
        rows.push_back(
            {device_name(ref),
             !port.state_known     ? "unknown"
             : port.active         ? "active"
             : port.awaits_manager ? "no subnet manager"
                                   : "down",
             is_infiniband(port.framing) ? "InfiniBand"
             : is_roce(port.framing)     ? "Ethernet"
                                         : "",
             ref.nic->software ? "software"
             : port.rate       ? text(*port.rate)
                               : "",
             port.mtu == 0 ? "" : std::to_string(port.mtu), port.interface, best_gid(port),
             device != nullptr && device->numa ? std::to_string(*device->numa) : "",
             link ? link_words(*link) : "",
             port.active && std::ranges::count(fabric, &port, &PortRef::port) != 0 ? "fabric" : ""});
    }
    return rows;
}

Rows gpu_rows(const Host& host) {
    const std::vector<PortRef> fabric = fabric_ports(host);
    Rows rows{{"GPU", "model", "CPUs", "NVLinks", "NIC", "distance"}};
    for (const Gpu& gpu : host.gpus) {
        const auto port = std::ranges::find(fabric, gpu.nic.value_or(""), device_name);
        const auto far = port == fabric.end() ? std::nullopt : gpu.distance_to(port->nic->name);
        rows.push_back({gpu.name, gpu.model, gpu.cpus,
                        gpu.nvlinks > 0U ? std::to_string(gpu.nvlinks.value_or(0)) : "", gpu.nic.value_or(""),
                        far ? std::string(name(*far)) : ""});
    }
    return rows;
}

Rows system_rows(const Host& host) {
    const System& system = host.system;
    const auto size = [](std::optional<Bytes> bytes) {
        return !bytes                ? "unknown"
               : *bytes == unlimited ? "unlimited"
                                     : text(*bytes >= 16_MiB ? 1_MiB * (bytes->count >> 20U) : *bytes);
    };
    const auto bridges = [&](auto is_wanted) {
        return std::ranges::count_if(host.pci, [&](const PciDevice& device) {
            return device.kind == PciKind::bridge && is_wanted(device.acs_redirect);
        });
    };
    const auto redirecting =
        static_cast<std::size_t>(bridges([](std::optional<bool> acs) { return acs == true; }));
    const auto endpoint = std::ranges::find_if(
        host.pci, [](const PciDevice& device) { return device.kind != PciKind::bridge; });
    Rows rows{{"system", ""},
              {"virtual machine", one_of(system.virtual_machine, "yes", "no")},
              {"NUMA nodes", std::to_string(system.numa_nodes.value_or(1))}};
    if (endpoint != host.pci.end()) {
        rows.push_back({"ACS", bridges([](std::optional<bool> acs) { return !acs; }) > 0
                                   ? "unknown: only root can read it, on the host itself"
                               : redirecting > 0 ? "redirects on " + counted(redirecting, "bridge")
                                                 : "off"});
        rows.push_back({"IOMMU", one_of(endpoint->iommu_translates, "translates", "off, or passes through")});
    }
    if (!host.gpus.empty())
        rows.push_back(
            {"GPUDirect RDMA", "peer memory module " + one_of(system.peer_memory, "loaded", "not loaded") +
                                   ", dma-buf " + one_of(system.dma_buf, "possible", "not possible")});
    rows.push_back({"memlock", size(system.memlock)});
    rows.push_back({"/dev/shm", size(system.shared_memory)});
    return rows;
}

std::string render_host(const Cluster& cluster, const Host& host, Style style) {
    return counts_and_ports(cluster, host, style) + pairing(host, style);
}

std::string render_topology(const Record& record, Style style) {
    const Host& host = record.cluster.hosts.at(0);
    const std::string remarks = render_remarks(record, style);
    return counts_and_ports(record.cluster, host, style) + tree(host) + pairing(host, style) +
           columns(system_rows(host), style) +
           (record.findings.empty() ? "\nNo rule found anything wrong.\n" : render_findings(record, style)) +
           (remarks.empty() ? "" : '\n' + remarks);
}

}  // namespace wiregap
