#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

Ruling numa_balancing_in(const Record& record) {
    if (record.log.sign(Sign::numa_balancing)) return note("RCCL warns that automatic NUMA balancing is on.");
    for (const Host& host : record.cluster.hosts)
        if (host.system.numa_balancing)
            return *host.system.numa_balancing && host.system.numa_nodes > 1U && !host.gpus.empty()
                       ? Ruling(note("Automatic NUMA balancing is on."))
                       : Clear{};
    return Unknown{};
}

}  // namespace

extern const Rule numa_balancing{
    .id = "numa-balancing",
    .layer = Layer::setup,
    .title = "The kernel moves pages between NUMA nodes during a run.",
    .signal =
        "kernel.numa_balancing is on, on a host with GPUs and several NUMA nodes; or RCCL warns of it. "
        "Results may then dip at some sizes.",
    .quiet = "With one NUMA node there is nowhere to move them.",
    .fix = "Try sysctl kernel.numa_balancing=0.",
    .of_a_text = numa_balancing_in,
};

}  // namespace wiregap
