// The ladders of paths that have no NIC: a disk, a copy, or the GPUs of one node.
#pragma once

#include <functional>

#include "diagnosis/descent.hpp"

namespace wiregap {

struct Rung {
    Plan plan;
    std::string role;
    // Adds the steps that lead to it.
    std::function<void(Descent&, const Measurement&)> descend;
};

// From the top, down to the workload itself. Empty if the request's path is a network.
std::vector<Rung> design_chain(const Request& request, const Record& record, std::vector<std::string>& notes);

// As far down as the record's measurements reach.
Diagnosis descend_chain(const Record& record, const std::vector<Rung>& rungs);

}  // namespace wiregap
