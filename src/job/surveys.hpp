#pragma once

// The steps of placing ranks that do not depend on the kind of transport.

#include "job/coordinator.hpp"

namespace wiregap {

std::vector<Answer> survey(const Ask& ask, const std::string& transport);
// Why these ranks cannot use the transport, if they cannot.
std::optional<std::string> obstacle(const std::vector<Answer>& answers);
// Loads a library on every rank, and returns its version.
std::string load_everywhere(const Ask& ask, const std::string& library);
// The ranks on that native transport, with their GPUs and their devices.
Cluster cluster_of(const std::string& transport, const std::vector<Answer>& answers, const Request& request);

// A library is offered each native transport's devices in turn, until it takes them.
Cluster place_library(const Ask& ask, const Request& request, const std::string& library,
                      std::vector<std::string>& notes);
unsigned traffic_class_of_ucx(const Cluster& cluster);

}  // namespace wiregap
