#pragma once

#include <algorithm>

#include "model/plan.hpp"

namespace wiregap {

// What a rung of the ladder measures, in the ladder's order.
WIREGAP_ENUM(RungKind, one_pair,  // the slowest pair, alone and tuned
             more_streams,        // the same on more queue pairs and threads; measured only if it falls short
             without_polling,     // the same with event completion; measured only if more streams are faster
             good_pair,           // where no link has a rating, a faster pair to hold the slowest to
             slowest_nic,         // where NICs differ, `one_pair` is on the fastest and this on the slowest
             all_pairs,           // on the best ports
             given_ports,         // on the ranks' own
             all_rails, gpu_memory,
             all_to_all,  // beneath moe
             sums,        // a collective's arithmetic alone
             copies,      // its traffic inside the nodes alone
             peer_copy,   // between the GPUs of one node
             all_peer_copies,
             // The experiments around a library that chooses its own path, which is NCCL.
             each_node,            // the collective inside every node, all at once
             node_pairs,           // a ring in every pair of nodes
             rails,                // plain traffic from each port to its like on another node
             slowest_rail,         // the slowest of those pairs, alone
             rail_on_host_memory,  // that pair again, where it was on GPU memory
             variant,              // the tuned workload with other variables
             tuned,                // the workload at its best
             // Each of the rest takes over one of the workload's own choices.
             size, tokens, skew, blocks, algorithm, shared_memory, chunk, depth, batch, streams, load,
             shared_qp, completion, registration, mtu, inline_bytes, ordering, qp_timeout, huge_pages, engine,
             direct_io, host_memory, gpu_path, transport, notify, library, binding);
constexpr bool is_on_demand(RungKind kind) {
    return kind == RungKind::more_streams || kind == RungKind::without_polling;
}

struct Rung {
    RungKind kind = RungKind::tuned;
    Plan plan;
};

// What a diagnosis set out to measure. Rungs with equal plans share one measurement.
struct Experiments {
    std::vector<Rung> rungs{};          // from the top; the last is the workload itself
    std::vector<unsigned> slow_ends{};  // those ranks of `one_pair` that were also slow with a third rank
    Seconds start_cost{};               // that ranks which wait for a core lose in every repeat
    unsigned rounds = 0;
    Seconds budget_needed{};  // to finish the rounds, or to halve the intervals if they were finished

    const Plan* plan_of(RungKind kind) const {
        const auto found = std::ranges::find(rungs, kind, &Rung::kind);
        return found == rungs.end() ? nullptr : &found->plan;
    }

    // Whether they are those around NCCL. A barrier has no rate to expect, and has none of them.
    bool are_on_nccl() const {
        const Plan& workload = rungs.back().plan;
        return library_of(workload.library).chooses_its_path && !is_in_times(workload.workload);
    }
};

// From so many values on, the interval of their median assumes no distribution.
constexpr unsigned fewest_rounds = 6;

}  // namespace wiregap
