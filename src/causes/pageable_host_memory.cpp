#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::pageable_host_memory{
    .id = "pageable-host-memory",
    .layer = Layer::usage,
    .commonness = 47,
    .title = "Copies to or from a GPU use host memory that is not pinned.",
    .signal =
        "The same copy is faster from pinned memory. The driver stages pageable memory through a buffer of "
        "its own, and the call blocks.",
    .quiet = "Pinning for each copy can cost more than it gains. On Grace, pageable memory loses little.",
    .fix = "Copy from a pool that is pinned once: cudaHostAlloc, or pin_memory=True in PyTorch.",
    .check = [](const Record& record) -> Result {
        const Measurement* pageable = nullptr;
        for (const Measurement& m : record.measurements)
            if (m.plan.copy && m.plan.copy->host == HostMemory::pageable && !m.samples.empty() &&
                (pageable == nullptr || m.plan.size > pageable->plan.size))
                pageable = &m;
        if (pageable == nullptr) return Unknown{};
        Plan plan = pageable->plan;
        plan.copy.value().host = HostMemory::pinned;
        const Measurement* pinned = find_measurement(record, plan);
        if (!is_surely_faster(pinned, *pageable)) return Unknown{};
        return note(fmt::format("At {}, pinned host memory is {} times as fast as pageable.", text(plan.size),
                                significant(pinned->rate() / pageable->rate())),
                    pinned->command);
    },
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::host_memory) return std::nullopt;
        return pageable_host_memory.step("pageable", "The host memory is pageable instead of pinned");
    },
    .most_loss = 9,
};
