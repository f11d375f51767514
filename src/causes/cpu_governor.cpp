#include "causes/cause.hpp"

namespace wiregap::causes {

static Result governor_on(const Record& /*record*/, const Host& host) {
    const std::string& governor = host.system.governor;
    if (governor.empty()) return Unknown{};
    const bool is_slow = (governor.starts_with("powersave") || governor.starts_with("conservative")) &&
                         !governor.ends_with("intel_pstate)") && !governor.ends_with("epp)");
    if (!is_slow) return Clear{};
    return fabric_ports(host).empty() ? Result(Unknown{}) : note("The CPU's governor is " + governor + '.');
}

static Result frequency_warning(const Record& record) {
    if (!record.log.sign(Sign::cpu_frequency)) return Unknown{};
    return Clear{
        "perftest's warning of conflicting CPU frequencies moves its figure by 2% at most, and cannot "
        "explain a gap"};
}

const Cause cpu_governor{
    .id = "cpu-governor",
    .layer = Layer::setup,
    .commonness = 44,
    .title = "Power saving may slow the thread that posts.",
    .signal =
        "A host with RDMA ports has the governor powersave or conservative. No confirmed case of lost "
        "bandwidth is known, so it is a note.",
    .quiet =
        "perftest's 'Conflicting CPU frequency values' only says that the cores' clocks differ. Under "
        "intel_pstate and amd-pstate-epp, powersave still reaches full speed.",
    .fix = "Try the performance governor, and compare the rate of small messages.",
    .check = either<on_any_host<governor_on>, frequency_warning>,
};

}  // namespace wiregap::causes
