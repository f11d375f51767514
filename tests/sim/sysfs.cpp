#include "sim/sysfs.hpp"

#include <fmt/format.h>
#include <linux/pci_regs.h>
#include <unistd.h>

#include <fstream>

#include "backend/transports.hpp"
#include "probe/pci.hpp"
#include "probe/probe.hpp"

namespace wiregap::sim {
namespace {

namespace fs = std::filesystem;

class Tree {
public:
    Tree(const Design& design, const Node& node) : design_(design), node_(node) {
        write("proc/cpuinfo", design.is_virtual ? "flags : fpu hypervisor" : "flags : fpu");
        write("proc/meminfo", "MemAvailable: 2000000000 kB");
        write("proc/sys/kernel/osrelease", "6.8.0");
        if (!node.gpus.empty())
            write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Kernel Module");
        if (node.has_gpudirect && !node.gpus.empty()) write("sys/module/nvidia_peermem/version", "570");
        if (node.has_verbs) write("dev/infiniband/uverbs0", "");
        for (const unsigned socket : {0U, 1U})
            write(fmt::format("sys/devices/system/node/node{}/cpulist", socket), cpus_of(socket));
        write("sys/class/net/eth0/device/vendor", "0x8086");
        write("sys/class/net/eth0/speed", "25000");
        for (const GpuPart& gpu : node.gpus) add_gpu(gpu);
        for (std::size_t nic = 0; nic < node.nics.size(); ++nic) add_nic(nic);
    }
    Tree(const Tree&) = delete;
    Tree& operator=(const Tree&) = delete;
    ~Tree() { fs::remove_all(root_); }

    const fs::path& root() const { return root_; }
    const std::vector<fs::path>& gpus() const { return gpus_; }

private:
    std::string cpus_of(unsigned socket) const {
        return design_.has_split_port ? "0-127" : fmt::format("{}-{}", 64 * socket, 64 * socket + 63);
    }

    void write(const fs::path& file, std::string_view content) const {
        fs::create_directories((root_ / file).parent_path());
        std::ofstream(root_ / file) << content << '\n';
    }

    void link(const fs::path& name, const fs::path& target) const {
        fs::create_directories((root_ / name).parent_path());
        fs::create_directory_symlink(root_ / target, root_ / name);
    }

    void add_function(const fs::path& folder, const Slot& slot, unsigned lanes,
                      bool redirects = false) const {
        if (fs::exists(root_ / folder / "config")) return;
        std::array<char, PCI_CFG_SPACE_EXP_SIZE> config{};
        config[PCI_CFG_SPACE_SIZE] = PCI_EXT_CAP_ID_ACS;
        config[PCI_CFG_SPACE_SIZE + PCI_ACS_CTRL] = redirects ? PCI_ACS_RR | PCI_ACS_CR : 0;
        write(folder / "config", {config.data(), config.size()});
        write(folder / "numa_node", std::to_string(design_.is_virtual ? 0 : slot.socket));
        if (design_.is_virtual) return;
        for (const char* name : {"current_link_speed", "max_link_speed"})
            write(folder / name, fmt::format("{:.1f} GT/s PCIe", slot.gigatransfers));
        write(folder / "current_link_width", std::to_string(lanes));
        write(folder / "max_link_width", std::to_string(slot.lanes));
    }

    // Each switch, and each device that has none, is on a root complex of its own.
    fs::path add_device(const Slot& slot, unsigned lanes, const char* vendor, const char* device_class,
                        bool is_present = true) {
        const unsigned number = ++devices_;
        const unsigned domain = 1 + (slot.pcie_switch ? *slot.pcie_switch : 16 + number);
        fs::path at = "sys/devices/pci0000:00";
        const bool is_flat = design_.is_virtual && !design_.shows_its_tree;
        if (!is_flat) {
            add_function(at = fmt::format("sys/devices/pci{0:04x}:00/{0:04x}:00:01.0", domain), slot,
                         slot.lanes, true);
            if (slot.pcie_switch) {
                add_function(at /= fmt::format("{:04x}:01:00.0", domain), slot, slot.lanes);
                add_function(at /= fmt::format("{:04x}:02:{:02x}.0", domain, number), slot, lanes,
                             node_.has_acs);
            }
        }
        if (!is_present) return {};
        at /= is_flat ? fmt::format("0000:00:{:02x}.0", number)
                      : fmt::format("{:04x}:{:02x}:00.0", domain, 2 + number);
        add_function(at, slot, lanes);
        write(at / "vendor", vendor);
        write(at / "class", device_class);
        write(at / "local_cpulist", design_.is_virtual ? "0-127" : cpus_of(slot.socket));
        write(at / "iommu_group/type", node_.has_iommu || design_.is_grace ? "DMA-FQ" : "identity");
        link("sys/bus/pci/devices" / at.filename(), at);
        return at;
    }

    void add_gpu(const GpuPart& gpu) {
        const fs::path at = add_device(gpu.slot, gpu.lanes, "0x10de", "0x030200");
        write("proc/driver/nvidia/gpus" / at.filename() / "information", "Model: \t\t " + design_.gpu);
        gpus_.push_back(root_ / at);
    }

    void add_nic(std::size_t index) {
        const NicPart& nic = node_.nics[index];
        const bool is_ethernet = design_.fabric.is_ethernet;
        const fs::path at =
            add_device(nic.slot, nic.lanes, design_.fabric.is_efa ? "0x1d0f" : "0x15b3",
                       is_ethernet || design_.fabric.is_efa ? "0x020000" : "0x020700", nic.is_present);
        if (!nic.is_present) return;
        const fs::path home = fs::path("sys/class/infiniband") / name_of_nic(design_, node_, index);
        link(home / "device", at);
        if (!design_.fabric.is_efa) write(home / "board_id", "MT_0000000838");
        write(at / "device", design_.fabric.is_efa ? "0xefa1" : "0x1021");
        write(home / "fw_ver", "28.39.3004");
        write(home / "ports/1/state", nic.is_up ? "4: ACTIVE" : "1: DOWN");
        write(home / "ports/1/link_layer", is_ethernet             ? "Ethernet"
                                           : design_.fabric.is_efa ? "Unknown"
                                                                   : "InfiniBand");
        write(home / "ports/1/rate", fmt::format("{} Gb/sec (4X NDR)", nic.gigabits));
    }

    const Design& design_;
    const Node& node_;
    fs::path root_ = fs::temp_directory_path() / fmt::format("wiregap-sim-{}", getpid());
    unsigned devices_ = 0;
    std::vector<fs::path> gpus_;
};

Gpu as_the_driver_tells(const Design& design, const Node& node, const GpuPart& part, const fs::path& device) {
    Gpu gpu{.name = "",
            .model = design.gpu,
            .address = device.filename(),
            .free_memory = 1024_MiB * (design.nvlink.links != 0 ? 78 : 22),
            .multicast = design.nvlink.nvls != 0 && node.has_multicast};
    if (!design.is_grace) gpu.pcie = links_to(device);
    gpu.all_nvlinks = gpu.nvlinks_to_switches = design.nvlink.links - part.nvlinks_down;
    gpu.nvlinks_down = part.nvlinks_down;
    if (design.nvlink.links != 0) gpu.nvlink_rate = {design.nvlink.each * 1e9};
    if (design.nvlink.joins_nodes) gpu.nvlink_domain = 1;
    gpu.throttles.emplace(part.clock < 1 ? 1 : 0, "HW Thermal Slowdown");
    return gpu;
}

}  // namespace

std::string name_of_nic(const Design& design, const Node& node, std::size_t nic) {
    if (design.fabric.is_efa) return fmt::format("rdmap{}s0", 100 + nic);
    return fmt::format("mlx5_{}",
                       std::ranges::count(std::span(node.nics).first(nic), true, &NicPart::is_present));
}

Probed probe(const Design& design, const Node& node) {
    const Tree tree(design, node);
    const Probe real(tree.root());
    std::vector<Nic> nics = real.rdma_nics();
    for (Nic& nic : nics) nic.ports[0].mtu = nic.ports[0].best_mtu = 4096;
    const Nic front{
        "eth0",
        {{.active = true, .framing = Framing::tcp_ipv4, .mtu = 9000, .best_mtu = 9000, .interface = "eth0"}}};

    Probed probed{real.host(nics),
                  real.host({front}),
                  real.host(find_transport(memory_transport).load().survey({})),
                  {}};
    for (Host* host : {&probed.on_rdma, &probed.on_tcp, &probed.on_memory}) {
        // The probe asks the kernel for these, and not its files.
        host->kernel = "6.8.0";
        host->system.memlock = unlimited;
    }
    for (std::size_t gpu = 0; gpu < node.gpus.size(); ++gpu)
        probed.gpus.push_back(as_the_driver_tells(design, node, node.gpus[gpu], tree.gpus()[gpu]));
    return probed;
}

}  // namespace wiregap::sim
