#pragma once

// Which device each rank gets: those of its --device, else those that its variables select, else the default.

#include <set>

#include "job/orders.hpp"

namespace wiregap {

// The cluster has its hosts and GPUs. Throws a UsageError if a rank's --device or variables name no active
// port.
void assign_devices(Cluster& cluster, const std::vector<Answer>& surveys, const Request& request);

// What a rank's variables select. Over tcp that is at most one interface, and on one host none, since traffic
// between its ranks never leaves it.
Selection selection_of(const Cluster& cluster, unsigned rank, const Answer& survey, const Request& request);

// A note, if no rank names a device or the transport and the variables of a job of several hosts ask for tcp.
std::optional<std::string> tcp_by_variables(const std::vector<Answer>& surveys, const Request& request);
bool is_one_host(const std::vector<Answer>& surveys);

// The host and the name of each.
using UsedDevices = std::set<std::pair<unsigned, std::string>>;
UsedDevices devices_of_ranks(const Cluster& cluster);

// Says which variables chose the devices, why the others did not, and which networks were left out.
void note_devices(const Cluster& cluster, const UsedDevices& used, const std::vector<Answer>& surveys,
                  const Request& request, std::vector<std::string>& notes);

}  // namespace wiregap
