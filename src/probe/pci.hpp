#pragma once

#include <filesystem>
#include <vector>

#include "model/cluster.hpp"

namespace wiregap {

// Of a device's folder in sysfs, or a link to it. Empty if it is not on the PCI bus.
std::string pci_address(const std::filesystem::path& device);
// From the root down.
std::vector<PcieLink> links_to(const std::filesystem::path& device);

// Whether a device of this vendor and class, as in 0x0302, is a GPU that computes. A server's console is not.
bool is_gpu(unsigned vendor, unsigned device_class);
// Numbers them in the order of the bus, as nvidia-smi does.
void list_gpus(Host& host);

// Adds the GPUs, and the tree above them and the host's NICs.
void read_pci(const std::filesystem::path& root, Host& host);

}  // namespace wiregap
