#pragma once

#include <string>
#include <vector>

#include "model/request.hpp"
#include "run/conductor.hpp"

namespace wiregap {

// Surveys the ranks, chooses the transport if none was named, and gives each rank its device, its GPU and its
// file.
Cluster place_ranks(const Ask& ask, const Request& request, std::vector<std::string>& notes,
                    const Observer& observer = {});

}  // namespace wiregap
