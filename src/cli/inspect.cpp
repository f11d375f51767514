#include "cli/inspect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/analyse.hpp"
#include "backend/transports.hpp"
#include "cli/gate.hpp"
#include "cli/input.hpp"
#include "cli/output.hpp"
#include "probe/probe.hpp"
#include "readers/read.hpp"
#include "render/comparison.hpp"
#include "scan/findings/findings.hpp"

namespace wiregap {
namespace {

Record read_given(const Inspection& inspection) {
    if (inspection.files.empty()) throw UsageError("give the files to explain, or - for standard input");
    std::vector<Input> inputs = read_files(inspection.files);
    return inspection.is_topo ? read_hwloc(std::move(inputs[0])) : read_inputs(std::move(inputs));
}

Record probe_this_host() {
    const Probe probe;
    std::vector<Nic> nics = probe.rdma_nics();
    Record record;
    try {
        // Only a device that is open tells its MTU.
        for (const Nic& opened :
             nics.empty() ? nics
                          : find_transport(rdma_transport).load().survey({"127.0.0.1", std::nullopt})) {
            const auto nic = std::ranges::find(nics, opened.name, &Nic::name);
            for (std::size_t i = 0; nic != nics.end() && i < std::min(nic->ports.size(), opened.ports.size());
                 ++i) {
                nic->ports[i].mtu = opened.ports[i].mtu;
                nic->ports[i].best_mtu = opened.ports[i].best_mtu;
            }
        }
    } catch (const RunError& error) {
        record.notes.push_back(fmt::format("The ports' MTUs are unknown: {}.", error.what()));
    }
    record.cluster.hosts = {probe.host(std::move(nics))};
    return record;
}

}  // namespace

ExitCode inspect(const Inspection& inspection) {
    OutputFiles files = check_outputs(inspection.outputs, inspection.files);
    Record record =
        inspection.is_topo && inspection.files.empty() ? probe_this_host() : read_given(inspection);
    if (inspection.is_topo) {
        record.cluster.link_rate = inspection.link_rate;
        add_findings(record);
    } else if (record.scan || record.contrast) {
        if (record.scan) doubt_medians(record);
        if (inspection.link_rate || inspection.nodes || inspection.nics)
            record.notes.emplace_back(
                "The record is shown as it was judged, so what is stated now changes nothing.");
    } else {
        add_stated(record, {inspection.link_rate, inspection.nodes, inspection.nics});
        analyse(record);
    }
    deliver(files, record,
            inspection.is_topo ? render_topology
            : record.scan      ? render_scan
            : record.contrast  ? render_comparison
                               : render_explanation);
    return pass_through(inspection.gate, record);
}

ExitCode show_rules(const ShowRules& shown) {
    const auto page = shown.id ? render_rule(*shown.id, stdout_style()) : render_rules(stdout_style());
    if (!page)
        throw UsageError(
            fmt::format("there is no rule '{}'; wiregap rules lists them", shown.id.value_or("")));
    print(*page);
    return ExitCode::ran;
}

}  // namespace wiregap
