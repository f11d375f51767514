#pragma once

#include "job/coordinator.hpp"

namespace wiregap {

// Has each rank open its file, or make it, and finds the engines that work on it.
void prepare_files(const Ask& ask, const Request& request, Cluster& cluster, std::vector<std::string>& notes,
                   const Observer& observer);

}  // namespace wiregap
