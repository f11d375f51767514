#include "diagnosis/rules/rule.hpp"
#include "model/fabric.hpp"

namespace wiregap {
namespace {

Ruling cpu_governor_in(const Record& record) {
    for (const Host& host : record.cluster.hosts) {
        const std::string& governor = host.system.governor;
        if (governor.empty()) continue;
        const bool is_slow = (governor.starts_with("powersave") || governor.starts_with("conservative")) &&
                             !governor.ends_with("intel_pstate)") && !governor.ends_with("epp)");
        return is_slow && !fabric_ports(host).empty()
                   ? Ruling(note("The CPU's governor is " + governor + '.'))
                   : Clear{};
    }
    if (record.log.sign(Sign::cpu_frequency))
        return Clear{
            "perftest's warning of conflicting CPU frequencies moves its figure by 2% at most, and cannot "
            "explain a gap"};
    return Unknown{};
}

}  // namespace

extern const Rule cpu_governor{
    .id = "cpu-governor",
    .layer = Layer::setup,
    .title = "Power saving may slow the thread that posts.",
    .signal =
        "A host with RDMA ports has the governor powersave or conservative. No confirmed case of lost "
        "bandwidth is known, so it is a note.",
    .quiet =
        "perftest's 'Conflicting CPU frequency values' only says that the cores' clocks differ. Under "
        "intel_pstate and amd-pstate-epp, powersave still reaches full speed.",
    .fix = "Try the performance governor, and compare the rate of small messages.",
    .of_a_text = cpu_governor_in,
};

}  // namespace wiregap
