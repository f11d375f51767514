#include "probe/pci.hpp"

#include <linux/pci_regs.h>

#include <array>
#include <set>
#include <utility>

#include "probe/files.hpp"

namespace wiregap {
namespace {

bool is_pci_function(const fs::path& folder) {
    const std::string name = folder.filename();
    return name.size() >= 12 && name[name.size() - 2] == '.' && name[name.size() - 5] == ':';
}

// A virtio NIC is a folder below its PCI function.
fs::path function_of(const fs::path& device) {
    std::error_code ignored;
    fs::path at = fs::canonical(device, ignored);
    return is_pci_function(at) || !is_pci_function(at.parent_path()) ? at : at.parent_path();
}

std::optional<PcieLink> link_of(const fs::path& device) {
    return if_believable({device.filename(),
                          leading_number<double>(device / "current_link_speed").value_or(0),
                          leading_number<unsigned>(device / "current_link_width").value_or(0),
                          leading_number<double>(device / "max_link_speed").value_or(0),
                          leading_number<unsigned>(device / "max_link_width").value_or(0)});
}

unsigned hexadecimal(const fs::path& file) {
    return static_cast<unsigned>(std::strtoul(first_line(file).c_str(), nullptr, 16));
}

// Without root the kernel gives only the first 64 bytes, and then ACS and ATS stay unknown.
void read_capabilities(const fs::path& folder, PciDevice& device) {
    std::array<std::uint16_t, PCI_CFG_SPACE_EXP_SIZE / 2> words{};
    std::ifstream file(folder / "config", std::ios::binary);
    file.read(reinterpret_cast<char*>(words.data()), sizeof words);
    if (file.gcount() < PCI_CFG_SPACE_SIZE) return;
    device.acs_redirect = device.ats = false;
    unsigned at = PCI_CFG_SPACE_SIZE / 2;
    for (std::size_t left = words.size(); left > 0 && at != 0 && at + 3 < words.size(); --left) {
        const unsigned control = words.at(at + 3);
        if (words.at(at) == PCI_EXT_CAP_ID_ACS)
            device.acs_redirect = (control & (PCI_ACS_RR | PCI_ACS_CR)) != 0;
        if (words.at(at) == PCI_EXT_CAP_ID_ATS) device.ats = (control & PCI_ATS_CTRL_ENABLE) != 0;
        at = unsigned{words.at(at + 1)} >> 6U << 1U;  // the next one's offset is in the header's top 12 bits
    }
}

std::optional<bool> iommu_translates(const fs::path& folder) {
    if (!is_there(folder / "iommu_group")) return false;
    const std::string type = first_line(folder / "iommu_group/type");
    return type.empty() ? std::nullopt : std::optional(type.starts_with("DMA"));
}

std::string gpu_model(const fs::path& root, const fs::path& folder) {
    const std::string line = first_line(root / "proc/driver/nvidia/gpus" / folder.filename() / "information");
    const std::size_t name = line.find_first_not_of(" \t", line.find(':') + 1);
    return name == std::string::npos ? first_line(folder / "product_name") : line.substr(name);
}

}  // namespace

std::string pci_address(const fs::path& device) {
    const fs::path function = function_of(device);
    return is_pci_function(function) ? function.filename() : "";
}

// Going up from a device, every second entry is the lower end of a link: the device, then each switch's
// upstream port. The entries between are the same links seen from above.
std::vector<PcieLink> links_to(const fs::path& device) {
    std::vector<PcieLink> links;
    for (fs::path at = function_of(is_there(device / "physfn") ? device / "physfn" : device);
         is_there(at / "current_link_width"); at = at.parent_path().parent_path()) {
        if (const auto link = link_of(at)) links.insert(links.begin(), *link);
    }
    return links;
}

bool is_gpu(unsigned vendor, unsigned device_class) {
    constexpr unsigned nvidia = 0x10de, amd = 0x1002;
    return (vendor == nvidia || vendor == amd) && (device_class >> 8U == 0x03 || device_class == 0x1200);
}

void list_gpus(Host& host) {
    std::ranges::sort(host.pci, {}, &PciDevice::address);
    for (const PciDevice& device : host.pci)
        if (device.kind == PciKind::gpu)
            host.gpus.push_back({"GPU" + std::to_string(host.gpus.size()), device.model, device.address});
}

void read_pci(const fs::path& root, Host& host) {
    const fs::path bus = root / "sys/bus/pci/devices";
    std::set<std::string> seen;
    const auto add = [&](fs::path folder, PciKind kind, std::string model) {
        for (bool lower_end = true; is_pci_function(folder) && seen.insert(folder.filename()).second;
             folder = folder.parent_path(), lower_end = !lower_end, kind = PciKind::bridge) {
            PciDevice& device = host.pci.emplace_back(
                PciDevice{.address = folder.filename(),
                          .parent = folder.parent_path().filename(),
                          .kind = kind,
                          .model = std::exchange(model, ""),
                          .link = lower_end ? link_of(folder) : std::nullopt,
                          .numa = leading_number<unsigned>(folder / "numa_node"),
                          .iommu_translates = iommu_translates(folder),
                          .slot_gigatransfers =
                              lower_end ? std::nullopt : leading_number<double>(folder / "max_link_speed"),
                          .slot_width = lower_end ? std::nullopt
                                                  : leading_number<unsigned>(folder / "max_link_width")});
            read_capabilities(folder, device);
        }
    };
    for (const fs::path& entry : entries_of(bus)) {
        constexpr unsigned infiniband = 0x0207;
        const unsigned device_class = hexadecimal(entry / "class") >> 8U;
        if (is_gpu(hexadecimal(entry / "vendor"), device_class))
            add(function_of(entry), PciKind::gpu, gpu_model(root, entry));
        if (device_class == infiniband) ++host.system.infiniband_cards;
    }
    for (const Nic& nic : host.nics)
        if (!nic.address.empty()) add(function_of(bus / nic.address), PciKind::nic, nic.model);
    list_gpus(host);
    for (Gpu& gpu : host.gpus) gpu.cpus = first_line(bus / gpu.address / "local_cpulist");
}

}  // namespace wiregap
