#include "workload/collective/schedule.hpp"

#include <algorithm>

namespace wiregap {
namespace {

constexpr std::size_t element = sizeof(float);

// Reduce-scatter, then all-gather. Each rank's segment is cut into chunks, which go round in windows. One
// chunk is summed while the others are on the wire, and is still in the cache when it is sent on. Each window
// is gathered while the next is reduced, so the sums are spread over the whole time.
Schedule chunked_ring(const Plan& plan, unsigned rank) {
    const Layout layout(plan);
    const std::size_t ranks = plan.ranks();
    const std::size_t elements = plan.size.count / element;
    const std::size_t chunks = divide_up(elements, ranks * (plan.chunk.count / element));
    const std::size_t windows = divide_up(chunks, std::size_t{plan.settings.depth} * plan.settings.qps);

    const auto start = [&](std::size_t piece) {
        const std::size_t pieces = ranks * chunks;
        return (piece * (elements / pieces) + std::min(piece, elements % pieces)) * element;
    };
    // The offset and size of what this rank sends at a step, which it received the step before.
    const auto piece_at = [&](std::size_t step, std::size_t chunk) {
        const std::size_t piece = chunk * ranks + (rank + 2 * ranks - step) % ranks;
        return std::pair(start(piece), start(piece + 1) - start(piece));
    };

    Schedule schedule;
    std::vector<std::size_t> ready_after(chunks);
    const auto pass = [&](std::size_t step, std::size_t chunk) {
        const bool gathering = step >= ranks - 1;
        const auto landing = [&](std::size_t at) {
            return gathering ? std::optional(layout.output + at) : std::nullopt;
        };
        if (const auto [at, size] = piece_at(step, chunk); size != 0)
            schedule.sends.push_back(
                {(step == 0 ? layout.input : layout.output) + at, size, landing(at), ready_after[chunk]});
        if (const auto [at, size] = piece_at(step + 1, chunk); size != 0) {
            Receive& receive = schedule.receives.emplace_back(Receive{size, landing(at)});
            if (!gathering) receive.sum = {layout.input + at, layout.output + at};
        }
        ready_after[chunk] = schedule.receives.size();
    };
    const std::size_t width = divide_up(chunks, windows);
    for (std::size_t first = 0; first < chunks + width; first += width) {
        for (std::size_t step = 0; step < ranks - 1; ++step) {
            for (std::size_t chunk = first; chunk < first + width; ++chunk) {
                if (chunk < chunks) pass(step, chunk);
                if (chunk >= width && chunk - width < chunks) pass(step + ranks - 1, chunk - width);
            }
        }
    }
    return schedule;
}

// Every round passes a whole buffer on, waits for a whole buffer, sums it, and copies it for the next round.
Schedule naive_ring(const Plan& plan) {
    const Layout layout(plan);
    Schedule schedule;
    for (std::size_t round = 0; round + 1 < plan.ranks(); ++round) {
        schedule.sends.push_back({.offset = round == 0 ? layout.input : layout.scratch,
                                  .size = plan.size.count,
                                  .after_receives = round});
        Receive receive{.size = plan.size.count,
                        .sum = {{round == 0 ? layout.input : layout.output, layout.output}},
                        .after_sends = round + 1};
        if (round + 2 < plan.ranks()) receive.copy_to = layout.scratch;
        schedule.receives.push_back(receive);
    }
    return schedule;
}

std::size_t scratch_bytes(const Plan& plan) {
    if (plan.workload == Workload::sum) return 2 * plan.chunk.count * plan.settings.depth;
    return plan.algorithm == Algorithm::naive_ring && plan.ranks() > 2 ? plan.size.count : 0;
}

}  // namespace

Layout::Layout(const Plan& plan)
    : output(divide_up(plan.size.count, 4096) * 4096),
      scratch(2 * output),
      total(scratch + scratch_bytes(plan)) {}

Schedule allreduce_schedule(const Plan& plan, unsigned rank) {
    return plan.algorithm == Algorithm::ring ? chunked_ring(plan, rank) : naive_ring(plan);
}

Schedule barrier_schedule(unsigned ranks) {
    Schedule schedule;
    for (std::size_t round = 0; round + 1 < ranks; ++round) {
        schedule.sends.push_back({.size = element, .after_receives = round});
        schedule.receives.push_back({.size = element});
    }
    return schedule;
}

}  // namespace wiregap
