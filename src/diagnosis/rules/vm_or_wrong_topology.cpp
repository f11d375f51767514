#include <algorithm>

#include "diagnosis/evidence.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

bool is_flat(const Host& host) {
    std::size_t pairs = 0;
    for (const Gpu& gpu : host.gpus)
        for (const auto& [other, distance] : gpu.distances) {
            if (distance != Distance::host_bridge && distance != Distance::nvlink) return false;
            pairs += distance == Distance::host_bridge ? 1 : 0;
        }
    return pairs >= 12 || (host.system.virtual_machine == true && pairs >= 4);
}

Ruling vm_or_wrong_topology_in(const Record& record) {
    if (!mentions_gpus(record)) return Unknown{};
    if (record.log.sign(Sign::topology_file) || record.log.variable("NCCL_TOPO_FILE")) return Clear{};
    const bool crosses_nodes = nodes_of(record) > 1U;
    const std::vector<Host>& hosts = record.cluster.hosts;
    if (std::ranges::any_of(hosts, is_flat))
        return problem_if(crosses_nodes && record.log.nccl,
                          "All GPUs and NICs seem to hang on one host bridge (PHB), as in a VM that hides "
                          "its PCIe switches.");
    if (const auto words = record.log.sign(Sign::topology_unreadable))
        return note("NCCL does not know some links' speeds, as in a VM: " + *words + '.');
    const auto has_matrix = [](const Host& host) {
        return !host.gpus.empty() && (host.gpus.size() == 1 || !host.gpus[0].distances.empty());
    };
    return std::ranges::any_of(hosts, has_matrix) ? Ruling(Clear{}) : Unknown{gpu_matrix};
}

}  // namespace

extern const Rule vm_or_wrong_topology{
    .id = "vm-or-wrong-topology",
    .layer = Layer::setup,
    .title = "The libraries see a PCIe tree that is not the real one, as in most VMs.",
    .signal =
        "Every pair of four or more GPUs, or of GPUs and NICs, is PHB; or NCCL cannot read the links' "
        "speeds. It then pairs GPUs with the wrong NICs, and leaves GPUDirect off.",
    .quiet = "A flat tree is fine where a topology file is loaded.",
    .fix =
        "Give NCCL the host's real tree with NCCL_TOPO_FILE (cloud providers publish one), and enable ATS on "
        "the NICs.",
    .of_a_text = vm_or_wrong_topology_in,
    .most_loss = 7,
};

}  // namespace wiregap
