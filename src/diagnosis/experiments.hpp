#pragma once

#include <optional>
#include <vector>

#include "diagnosis/pilot.hpp"
#include "workload/collective/work.hpp"

namespace wiregap {

// A rung that differs from the one above in one of the workload's own choices.
struct Change {
    Plan plan;
    Step step;  // the words; the ladder adds the figures
};

// The measured rungs, from the top. Plans that are equal are measured once.
struct Experiments {
    Plan edge;                 // the slowest edge, alone and tuned
    Plan wide;                 // the same with more queue pairs and threads; run only if the edge falls short
    Plan together;             // all edges, on the best ports
    Plan given;                // all edges, on the ranks' own ports
    std::optional<Plan> sums;  // a collective's arithmetic alone
    std::optional<Plan> copies;  // its traffic inside the nodes alone
    Plan tuned;                  // the workload at its best
    Work work;                   // of that, if it is a collective
    std::vector<Change> changes;

    const Plan& workload() const { return changes.empty() ? tuned : changes.back().plan; }
};

Experiments design_experiments(const Request& request, const Cluster& cluster, const Pilot& pilot,
                               std::vector<std::string>& notes);

}  // namespace wiregap
