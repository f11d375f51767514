#pragma once

#include "backend/transports.hpp"
#include "model/record.hpp"

// Each throws a UsageError that names the option and the limit.
namespace wiregap {

// For an option that means nothing for the request's workload, its other options or this many ranks.
void check_request(const Request& request, unsigned ranks);
void check_transport_options(const Request& request, const Transport& transport, const Transport& native);
// Once it is known which ranks have GPUs.
void check_gpu_options(const Request& request);

// For a plan that is too large for its library.
void check_size(const Plan& plan);
// For a plan that needs more memory than a machine has, or than a rank may lock.
void check_memory(const Plan& plan, const Cluster& cluster);

// What each rank registers of its host's memory. This one refuses nothing.
std::vector<Bytes> locked_memory(const Plan& plan, const Cluster& cluster);

}  // namespace wiregap
