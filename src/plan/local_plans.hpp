// The plans of copy, disk-read and disk-write.
#pragma once

#include "model/record.hpp"

namespace wiregap {

// Of the request's first direction or engine.
Plan shape_local(Plan plan, const Request& request, const Cluster& cluster, std::vector<std::string>* notes);

// The request once for each engine, or for each direction, kind of host memory and pair of GPUs.
std::vector<Request> variants_of(const Request& request, const Cluster& cluster);

}  // namespace wiregap
