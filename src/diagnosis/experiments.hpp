#pragma once

#include <optional>
#include <vector>

#include "diagnosis/descent.hpp"
#include "diagnosis/pilot.hpp"
#include "workload/collective/work.hpp"

namespace wiregap {

// A rung that differs from the one above in one of the workload's own choices.
struct Change {
    Plan plan;
    Step step;           // the words; the ladder adds the figures
    double recount = 1;  // where routing changes the bytes that count: the new ones over the old
};

// The measured rungs, from the top. Plans that are equal are measured once.
struct Experiments {
    Plan edge;      // the slowest edge, alone and tuned
    Plan wide;      // the same with more queue pairs and threads; run only if the edge falls short
    Plan asleep;    // `edge` without polling; run only if more streams are faster
    Plan together;  // all edges, on the best ports
    Plan given;     // all edges, on the ranks' own ports
    std::optional<Plan> fellow{};       // with no rating, a faster edge that `edge` is held to
    std::vector<unsigned> slow_ends{};  // of `edge`: those that were also slow with a third rank
    std::optional<Plan> slower{};       // where NICs differ, `edge` is the fastest and this the slowest
    std::optional<Plan> striped{};      // `given`, on all the ranks' rails
    std::optional<Plan> plain{};        // moe on host memory: an all-to-all
    std::optional<Plan> on_gpus;        // the same on GPU memory
    std::optional<Plan> sums;           // a collective's arithmetic alone
    std::optional<Plan> copies;         // its traffic inside the nodes alone
    Plan tuned;                         // the workload at its best
    Work work;                          // of that, if it is a collective
    std::vector<Change> changes;
    Seconds start_cost{};  // as the pilot found it

    const Plan& workload() const { return changes.empty() ? tuned : changes.back().plan; }
};

// Gives a tuned request those of the user's choices that say what is to be done, not how.
void take_meaning(Request& best, const Request& request, const Cluster& cluster, Bytes size);

// The workload's choices, and those of its library, taken over one at a time, from `so_far`, whose plan is
// `above`.
std::vector<Change> changes_from(Request so_far, Plan above, const Request& request, const Cluster& cluster,
                                 Bytes size, const Tuning& tuning, std::vector<std::string>& notes);

// The tokens that put about so much on a rank's link under `best`, and no fewer than the request's.
unsigned large_batch(Request best, const Request& request, const Cluster& cluster, Bytes traffic);

// Adds the step for that, if there is one.
void recount(Descent& descent, const Change& change);

// From the rate of an edge to that of a collective's buffer.
Step bytes_step(const Plan& plan);

Experiments design_experiments(const Request& request, const Cluster& cluster, const Pilot& pilot,
                               std::vector<std::string>& notes);

}  // namespace wiregap
