#pragma once

// What only the driver's management library knows. Without it, or where it refuses, nothing is known.

#include "model/machine.hpp"

namespace wiregap::nvml {

// Of the GPU at its address.
void count_nvlinks(Gpu& gpu);
std::optional<unsigned> nvlink_domain(const std::string& address);
std::optional<std::vector<std::string>> throttles(const std::string& address);
std::optional<PcieLink> pcie_link(const std::string& address);
Bytes free_memory(const std::string& address);

}  // namespace wiregap::nvml
