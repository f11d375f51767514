#include "causes/cause.hpp"
#include "plan/pinning.hpp"

const wiregap::Cause wiregap::causes::cpu_binding_numa{
    .id = "cpu-binding-numa",
    .layer = Layer::setup,
    .commonness = 18,
    .title = "A rank is bound to CPUs far from its NIC, or shares a core while the job may use more.",
    .signal =
        "The CPUs that a rank of wiregap's was allowed, beside its NIC's. It is a note, because only "
        "diagnose can say what that costs.",
    .quiet =
        "Ranks that outnumber all the job's cores are not badly bound, nor is a rank whose cpuset has no CPU "
        "near its NIC. ucx_perftest warns of affinity on healthy runs.",
    .fix = "Bind each rank near its NIC, with cores to spare.",
    .check = [](const Record& record) -> Result {
        for (const Measurement& measurement : record.measurements)
            if (const auto binding = poor_binding(measurement.plan, record.cluster))
                return Finding{
                    .rule = {},
                    .ranks = binding->ranks,
                    .evidence = binding->fault + '.',
                    .remedy = "See the launcher's binding options. --pin all runs without that binding.",
                    .command = measurement.command};
        return Unknown{};
    },
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::binding) return std::nullopt;
        const char* remedy =
            "Give each rank cores of its own, on its NIC's NUMA node; see the launcher's binding options.";
        if (const auto binding = poor_binding(change.below, change.cluster))
            return cpu_binding_numa.step("as bound", binding->fault, remedy, binding->ranks);
        return cpu_binding_numa.step(
            "not pinned", "The ranks and their memory may be anywhere, instead of near their NICs", remedy);
    },
};
