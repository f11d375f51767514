#pragma once

#include <span>

#include "backend/contract.hpp"
#include "model/abilities.hpp"

namespace wiregap {

// The default for each kind of path, and the placeholder for workloads that move nothing between ranks.
constexpr const char *rdma_transport = "verbs", *socket_transport = "tcp", *memory_transport = "shm";
constexpr const char* other_rdma_transport = "ofi";  // for the RDMA NICs that have no reliable connections
constexpr const char* no_transport = "none";

// In the order of preference.
std::span<const Transport> transports();
// Both throw a UsageError for an unknown name. Only the first accepts `no_transport`.
const Transport& find_transport(std::string_view name);
const Transport& transport_named(std::string_view name);
// For help and messages, as in "verbs and tcp".
std::string transports_that(bool (*is_able)(const Transport&), std::string_view conjunction = "and");

}  // namespace wiregap
