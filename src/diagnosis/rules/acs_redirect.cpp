#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/evidence.hpp"
#include "diagnosis/rules/rule.hpp"
#include "model/fabric.hpp"

namespace wiregap {
namespace {

// Between each GPU and the NICs on its switch, except those that are known not to be in use.
std::vector<const PciDevice*> bridges_on_gpu_paths(const Record& record, const Host& host) {
    const std::vector<PortRef> used = ports_in_use(record, host);
    std::set<const PciDevice*> bridges;
    for (const PciDevice& nic : host.pci) {
        const auto is_this = [&](const Nic& known) { return known.address == nic.address; };
        if (nic.kind != PciKind::nic || nic.address.empty() ||
            (std::ranges::any_of(host.nics, is_this) &&
             std::ranges::none_of(used, [&](PortRef ref) { return is_this(*ref.nic); })))
            continue;
        const PciDevice* top = way_up(host, nic.address).back();
        for (const PciDevice& gpu : host.pci)
            if (const auto way =
                    gpu.kind == PciKind::gpu ? way_up(host, gpu.address) : std::vector<const PciDevice*>();
                way.size() > 1 && way.back() == top)
                std::ranges::copy(bridges_between(host, gpu.address, nic.address),
                                  std::inserter(bridges, bridges.end()));
    }
    return {bridges.begin(), bridges.end()};
}

Ruling acs_on(const Record& record, const Host& host) {
    if (host.system.virtual_machine == true) return Clear{};
    const std::vector<const PciDevice*> on_path = bridges_on_gpu_paths(record, host);
    std::vector<std::string> guilty;
    for (const PciDevice* bridge : on_path)
        if (bridge->acs_redirect == true) guilty.push_back(bridge->address);
    if (!guilty.empty())
        return problem(fmt::format("ACS redirects peer traffic on {} between a GPU and its NIC: {}.",
                                   counted(guilty.size(), "bridge"), fmt::join(guilty, ", ")));

    const auto is_placed = [&](const Gpu& gpu) {
        return !way_up(host, gpu.address).empty() &&
               way_up(host, gpu.address).back()->parent.starts_with("pci");
    };
    const auto is_read = [](const PciDevice* bridge) { return bridge->acs_redirect.has_value(); };
    if (!host.gpus.empty() && std::ranges::all_of(host.gpus, is_placed))
        return std::ranges::all_of(on_path, is_read) ? Ruling(Clear{}) : Unknown{pci_list};

    std::size_t read = 0;
    std::size_t redirecting = 0;
    for (const PciDevice& device : host.pci) {
        read += device.kind == PciKind::bridge && device.acs_redirect ? 1U : 0U;
        redirecting += device.kind == PciKind::bridge && device.acs_redirect == true ? 1U : 0U;
    }
    const auto error = record.log.sign(Sign::protection_error);
    if (redirecting > 0)
        return problem_if(error.has_value(),
                          fmt::format("ACS redirects peer traffic on {}{}.", counted(redirecting, "bridge"),
                                      error ? ", and a transfer failed as it does then: " + *error
                                            : ". That costs only if one of them is a switch's port between a "
                                              "GPU and its peer, which the text does not show"));
    return read > 0 ? Ruling(Clear{}) : Unknown{mentions_gpus(record) ? pci_list : ""};
}

Ruling acs_redirect_in(const Record& record) {
    Ruling ruling = over_hosts(record, acs_on, {mentions_gpus(record) ? pci_list : ""});
    if (const auto error = record.log.sign(Sign::protection_error);
        error && std::holds_alternative<Unknown>(ruling))
        return note("A transfer failed as it does under ACS or a translating IOMMU: " + *error + '.',
                    pci_list);
    return ruling;
}

}  // namespace

extern const Rule acs_redirect{
    .id = "acs-redirect",
    .layer = Layer::setup,
    .title = "A PCIe switch sends traffic between a GPU and its NIC up through the CPU.",
    .signal =
        "ACSCtl has ReqRedir+ or CmpltRedir+ on a switch port between the two. NCCL may then fail with error "
        "4 and vendor error 81.",
    .quiet =
        "ACS on a bridge off that path is harmless, as on a root port, whose traffic reaches the CPU anyway. "
        "A VM needs ACS, and should use ATS. Without root its state is unknown, not off.",
    .fix =
        "On bare metal, clear it on those bridges after each boot: setpci -s ADDRESS ECAP_ACS+0x6.w=0000. "
        "The BIOS switch often covers only some ports.",
    .of_a_text = acs_redirect_in,
    .most_loss = 10,
};

}  // namespace wiregap
