#pragma once

// What only the driver's management library knows. Without it, or where it refuses, nothing is known.

#include "model/machine.hpp"

namespace wiregap::nvml {

// Of the GPUs at their addresses.
void count_nvlinks(std::vector<Gpu>& gpus);
std::optional<PcieLink> pcie_link(const std::string& address);
Bytes free_memory(const std::string& address);

}  // namespace wiregap::nvml
