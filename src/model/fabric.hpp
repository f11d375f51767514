#pragma once

// Which ports of a host are meant for the job, and how its devices reach each other.

#include <vector>

#include "model/cluster.hpp"

namespace wiregap {

// The active RDMA ports of the best kind. Slower storage and management ports stay out, and so do those far
// from every GPU where most GPUs have a near one. If no port's state is known, all count as active.
std::vector<PortRef> fabric_ports(const Host& host);

// Whether it shares a PCIe switch with a GPU.
bool is_near_a_gpu(const Host& host, const Nic& nic);

// The ports that are down beside a GPU which has no other, and those GPUs.
std::pair<std::vector<PortRef>, std::vector<std::string>> ports_down_beside_gpus(const Host& host);

// Its GPUs are joined to the CPU by NVLink, and not by PCIe.
bool is_grace(const std::string& gpu_model);

const PciDevice* find_pci(const Host& host, const std::string& address);
// What both of its ends could do. A slot of an older generation, or with fewer lanes, is no fault.
PcieLink at_its_best(const Host& host, PcieLink link);

// The device and the bridges above it, as far as they are known, from the device up.
std::vector<const PciDevice*> way_up(const Host& host, const std::string& address);
// The bridges that traffic between two devices enters below the one where it turns.
std::vector<const PciDevice*> bridges_between(const Host& host, const std::string& a, const std::string& b);

// Fills in what follows from the PCIe tree: the NICs' links and the GPUs' distances. Then gives each GPU its
// nearest fabric port, and among equals the least used.
void work_out_paths(Host& host);

}  // namespace wiregap
