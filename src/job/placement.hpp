#pragma once

#include <string>
#include <vector>

#include "job/coordinator.hpp"
#include "model/request.hpp"

namespace wiregap {

// From the answers to a survey. The ranks have no devices yet.
Cluster hosts_and_nodes(const std::string& transport, const std::vector<Answer>& answers,
                        const Request& request);

// Surveys the ranks, chooses the transport if none was named, and gives each rank its device, its GPU and its
// file.
Cluster place_ranks(const Ask& ask, const Request& request, std::vector<std::string>& notes,
                    const Observer& observer = {});

}  // namespace wiregap
