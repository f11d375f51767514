// mtu: a port in use has a smaller MTU than it could have.
//
// Headers then take more of the link: about 6% at a RoCE MTU of 1024, which is a note, and 23% at 256. A
// small MTU never explains a loss of half.

#include <fmt/core.h>

#include "ceiling/formulas.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

double cost(const Path& path) {
    return packet_efficiency(path.framing, path.best_mtu) / packet_efficiency(path.framing, path.mtu);
}

}  // namespace

Step small_mtu(const Path& path) {
    const char* remedy = "Set an MTU of at least 4200 on the hosts' interfaces and on the switches.";
    if (is_infiniband(path.framing)) remedy = "Raise the MTU in the subnet manager's configuration.";
    if (is_tcp(path.framing)) remedy = "Set an MTU of 9000 on the hosts' interfaces and on the switches.";
    return {Layer::setup, "mtu", fmt::format("MTU {}", path.mtu),
            fmt::format("The MTU is {} where {} is possible, which costs {:.0f}% in headers.", path.mtu,
                        path.best_mtu, 100 * (1 - 1 / cost(path))),
            remedy};
}

Ruling check_mtu(const Record& record) {
    Ruling ruling = Unknown{};
    for (const EdgeInUse& use : paths_in_use(record)) {
        if (!use.path.leaves_device) continue;
        if (cost(use.path) > 1.02)
            return finding_from(small_mtu(use.path),
                                cost(use.path) > counting_factor ? Severity::problem : Severity::note,
                                use.edge);
        ruling = Clear{};
    }
    return ruling;
}

}  // namespace wiregap
