// ucx-software-emulation: UCX turns reads and writes into messages that the target's CPU must handle.
//
// Over tcp there is no other way, so this is a note: only an experiment can say what it costs.
#include <fmt/core.h>

#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {

Step software_emulation(const Route& route) {
    return {Layer::usage, "ucx-software-emulation", "emulated in software",
            fmt::format("UCX emulates reads and writes in software, over {}", route.summary),
            "Let UCX use an RDMA port or shared memory: see UCX_TLS and UCX_NET_DEVICES."};
}

Ruling check_emulation(const Record& record) {
    Ruling ruling = Unknown{};
    for (const Measurement& measurement : record.measurements) {
        if (!measurement.route || measurement.plan.library) continue;
        ruling = Clear{};
        if (!measurement.route->emulated) continue;
        const Step step = software_emulation(*measurement.route);
        return Finding{
            .rule = {}, .layer = step.layer, .evidence = step.evidence + '.', .remedy = step.remedy};
    }
    return ruling;
}

}  // namespace wiregap
