#include "diagnosis/rules/rule.hpp"
#include "model/fabric.hpp"

namespace wiregap {
namespace {

Ruling iommu_on(const Record& /*record*/, const Host& host) {
    if (host.gpus.empty()) return Unknown{};
    if (host.system.virtual_machine == true || (host.gpus.size() == 1 && !host.gpus[0].nic)) return Clear{};
    const PciDevice* device = find_pci(host, host.gpus[0].address);
    if (device == nullptr || !device->iommu_translates) return Unknown{};
    if (!*device->iommu_translates) return Clear{};
    return problem_if(
        host.system.virtual_machine == false,
        "The IOMMU translates the GPUs' addresses, so their traffic to peers passes through the CPU.");
}

Ruling iommu_translation_in(const Record& record) {
    if (record.log.sign(Sign::iommu_warning))
        return note("RCCL warns that the kernel was not booted with iommu=pt.");
    return over_hosts(record, iommu_on);
}

}  // namespace

extern const Rule iommu_translation{
    .id = "iommu-translation",
    .layer = Layer::setup,
    .title = "The IOMMU translates traffic between devices, which slows it or hangs it.",
    .signal =
        "A GPU that has a peer, a NIC or another GPU, is in an IOMMU group of type DMA; or RCCL warns that "
        "iommu=pt is missing.",
    .quiet =
        "A VM needs translation, and a GPU with no peer is not hurt by it. The kernel's command line alone "
        "does not tell.",
    .fix = "On bare metal, boot with iommu=pt.",
    .of_a_text = iommu_translation_in,
    .most_loss = 2,
};

}  // namespace wiregap
