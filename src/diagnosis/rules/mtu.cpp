#include <fmt/core.h>

#include "diagnosis/evidence.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/rules/rule.hpp"
#include "expect/formulas.hpp"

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

static Ruling check_mtu(const Record& record) {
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

namespace {

Ruling mtu_finding(Framing framing, unsigned mtu, unsigned best) {
    const Path path{.sender = {},
                    .receiver = {},
                    .framing = framing == Framing::rdma ? Framing::roce_v2_ipv4 : framing,
                    .mtu = mtu,
                    .best_mtu = best};
    if (mtu < 256 || best <= mtu || cost(path) <= 1.02) return Clear{};
    const Step step = small_mtu(path);
    Finding finding =
        problem_if(cost(path) > counting_factor, step.evidence + " It cannot explain more than that.");
    finding.remedy = step.remedy;
    return finding;
}

Ruling mtu_on(const Record& record, const Host& host) {
    Ruling ruling = Unknown{};
    for (const PortRef ref : ports_in_use(record, host))
        if (ref.port->mtu != 0 && !ref.nic->software)
            ruling = worse_of(mtu_finding(ref.port->framing, ref.port->mtu, ref.port->best_mtu), ruling);
    return ruling;
}

Ruling mtu_in(const Record& record) {
    for (const Report* report : {baseline_of(record), subject_of(record)})
        if (report != nullptr && report->number("mtu") && !report->settings.contains("loopback"))
            return mtu_finding(framing_named(report->setting("link_layer")),
                               static_cast<unsigned>(report->number("mtu").value_or(0)), 4096);
    return over_hosts(record, mtu_on);
}

}  // namespace

extern const Rule mtu{
    .id = "mtu",
    .layer = Layer::setup,
    .title = "A port in use has a smaller MTU than it could have.",
    .signal =
        "Headers then take more of the link: about 6% at a RoCE MTU of 1024, which is a note, and 23% at "
        "256. Gloo fixes its own at 1024.",
    .quiet =
        "A small MTU never explains a loss of half. A port that is not in use does not count, and neither "
        "does the MTU of IPoIB.",
    .fix = "Set an MTU of at least 4200 on the hosts' interfaces and on the switches.",
    .of_a_run = check_mtu,
    .of_a_text = mtu_in,
};

}  // namespace wiregap
