#pragma once

#include "model/record.hpp"

namespace wiregap {

// The ports that the user's variables select, for each host that has such variables.
using SelectedPorts = std::map<unsigned, std::set<std::string>>;

// Gives each port that is to be scanned one rank of its host. `named` is each rank's --device, if any has
// one.
void choose_ports(Record& record, const std::vector<std::vector<std::string>>& named = {},
                  const SelectedPorts& selected = {});

bool spans_hosts(const Cluster& cluster, const Scan& scan);
// False where all traffic stays in one host's memory or inside one NIC.
bool crosses_links(const Cluster& cluster, const Scan& scan);

// "mlx5_2 on gpu7 (rank 58)"
std::string describe(const Cluster& cluster, const ScanPort& port);

}  // namespace wiregap
