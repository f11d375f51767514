#include <fmt/core.h>

#include "diagnosis/descent.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {

static Ruling check_pageable(const Record& record) {
    const Measurement* pageable = nullptr;
    for (const Measurement& m : record.measurements)
        if (m.plan.copy && m.plan.copy->host == HostMemory::pageable && !m.samples.empty() &&
            (pageable == nullptr || m.plan.size > pageable->plan.size))
            pageable = &m;
    if (pageable == nullptr) return Unknown{};
    Plan plan = pageable->plan;
    plan.copy.value().host = HostMemory::pinned;
    const Measurement* pinned = find_measurement(record, plan);
    const auto ratio = pinned != nullptr ? ratio_interval(*pinned, *pageable) : std::nullopt;
    if (!ratio || ratio->low <= counting_factor) return Unknown{};
    return note(fmt::format("At {}, pinned host memory is {} times as fast as pageable.", text(plan.size),
                            significant(pinned->rate() / pageable->rate())),
                pinned->command);
}

extern const Rule pageable_host_memory{
    .id = "pageable-host-memory",
    .layer = Layer::usage,
    .title = "Copies to or from a GPU use host memory that is not pinned.",
    .signal =
        "The same copy is faster from pinned memory. The driver stages pageable memory through a buffer of "
        "its own, and the call blocks.",
    .quiet = "Pinning for each copy can cost more than it gains. On Grace, pageable memory loses little.",
    .fix = "Copy from a pool that is pinned once: cudaHostAlloc, or pin_memory=True in PyTorch.",
    .of_a_run = check_pageable,
    .most_loss = 9,
};

}  // namespace wiregap
