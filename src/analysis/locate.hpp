#pragma once

#include "analysis/ladder.hpp"
#include "expect/machine.hpp"

namespace wiregap {

// Where the experiments on parts of an NCCL job place a loss.
struct Location {
    // A part is slower than its fellows, or than itself on host memory. The largest comes first.
    std::vector<Step> proven;
    std::vector<Step> harmless;  // as sure, and still too fast to limit this job
    // A part is slower than it should be, which is not enough to accuse it unless the job is slow too.
    std::vector<Step> hints;
    unsigned cleared = 0;        // the parts that gave their full rate
    std::string what_is_fine{};  // those, in sentences
};

// Without `trusts_groups` only the rails count, since the groups ran with settings that are known to be poor.
Location locate(const Record& record, const Machine& machine, bool trusts_groups);

}  // namespace wiregap
