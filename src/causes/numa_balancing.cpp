#include "causes/cause.hpp"

namespace wiregap::causes {

static Result numa_balancing_on(const Record& /*record*/, const Host& host) {
    if (!host.system.numa_balancing || host.gpus.empty()) return Unknown{};
    if (!*host.system.numa_balancing || host.system.numa_nodes <= 1U) return Clear{};
    return note("Automatic NUMA balancing is on.");
}

static Result numa_balancing_in(const Record& record) {
    if (record.log.sign(Sign::numa_balancing)) return note("RCCL warns that automatic NUMA balancing is on.");
    return over_hosts(record, numa_balancing_on);
}

const Cause numa_balancing{
    .id = "numa-balancing",
    .layer = Layer::setup,
    .commonness = 45,
    .title = "The kernel moves pages between NUMA nodes during a run.",
    .signal =
        "kernel.numa_balancing is on, on a host with GPUs and several NUMA nodes; or RCCL warns of it. "
        "Results may then dip at some sizes.",
    .quiet = "With one NUMA node there is nowhere to move them.",
    .fix = "Try sysctl kernel.numa_balancing=0.",
    .check = numa_balancing_in,
};

}  // namespace wiregap::causes
