#include "causes/cause.hpp"

namespace wiregap::causes {

// Those of wiregap's own ranks, or else all.
static std::vector<std::string> gpus_in_use(const Record& record, const Host& host) {
    std::vector<std::string> addresses;
    for (const Rank& rank : record.cluster.ranks)
        if (&record.cluster.hosts[rank.host] == &host && rank.gpu)
            addresses.push_back(rank.gpus.at(*rank.gpu));
    if (!addresses.empty() && !(activity_of(record).value_or(Activity{}).is_copy)) return addresses;
    for (const PciDevice& device : host.pci)
        if (device.kind == PciKind::gpu) addresses.push_back(device.address);
    return addresses;
}

// All but those that are known not to be in use.
static std::vector<std::string> nics_in_use(const Record& record, const Host& host) {
    const std::vector<PortRef> used = ports_in_use(record, host);
    std::vector<std::string> addresses;
    for (const PciDevice& device : host.pci)
        if (device.kind == PciKind::nic && !device.address.empty() &&
            (std::ranges::count(host.nics, device.address, &Nic::address) == 0 ||
             std::ranges::count(used, device.address, [](PortRef ref) { return ref.nic->address; }) != 0))
            addresses.push_back(device.address);
    return addresses;
}

// Between each GPU and those of the peers that are on its switch.
static std::vector<const PciDevice*> bridges_to(const Host& host, const std::vector<std::string>& gpus,
                                                const std::vector<std::string>& peers) {
    std::set<const PciDevice*> bridges;
    for (const std::string& gpu : gpus) {
        const std::vector<const PciDevice*> way = way_up(host, gpu);
        for (const std::string& peer : peers)
            if (const auto other = way_up(host, peer);
                peer != gpu && way.size() > 1 && !other.empty() && way.back() == other.back())
                std::ranges::copy(bridges_between(host, gpu, peer), std::inserter(bridges, bridges.end()));
    }
    return {bridges.begin(), bridges.end()};
}

static Result acs_on(const Record& record, const Host& host) {
    if (host.system.virtual_machine == true) return Clear{};
    const std::vector<std::string> gpus = gpus_in_use(record, host);
    const std::vector<const PciDevice*> on_path = bridges_to(host, gpus, nics_in_use(record, host));
    // A run on GPUs has asked the driver for their NVLinks. sysfs alone does not tell.
    const unsigned if_unknown =
        !record.cluster.ranks.empty() && activity_of(record).value_or(Activity{}).uses_gpus ? 0 : 1;
    const bool peers_use_pcie = !host.gpus.empty() && std::ranges::all_of(host.gpus, [&](const Gpu& gpu) {
        return gpu.nvlinks.value_or(if_unknown) == 0;
    });
    std::set<std::string> guilty;
    unsigned slowed = 0;
    for (const auto& [bridges, path] :
         {std::pair(on_path, part::gpu_to_nic),
          {bridges_to(host, gpus, peers_use_pcie ? gpus : std::vector<std::string>()), part::gpu_to_gpu}})
        for (const PciDevice* bridge : bridges) {
            if (bridge->acs_redirect != true) continue;
            guilty.insert(bridge->address);
            slowed |= path;
        }
    if (!guilty.empty()) {
        Finding finding = problem(fmt::format(
            "ACS redirects peer traffic on {} between {}: {}.", counted(guilty.size(), "bridge"),
            slowed == part::gpu_to_gpu ? "two GPUs" : "a GPU and its NIC", fmt::join(guilty, ", ")));
        finding.slows = slowed;
        return finding;
    }

    const auto is_placed = [&](const Gpu& gpu) {
        return !way_up(host, gpu.address).empty() &&
               way_up(host, gpu.address).back()->parent.starts_with("pci");
    };
    const auto is_read = [](const PciDevice* bridge) { return bridge->acs_redirect.has_value(); };
    if (!host.gpus.empty() && std::ranges::all_of(host.gpus, is_placed))
        return std::ranges::all_of(on_path, is_read) ? Result(Clear{}) : Unknown{pci_list};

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
    return read > 0 ? Result(Clear{}) : Unknown{mentions_gpus(record) ? pci_list : ""};
}

static Result acs_redirect_in(const Record& record) {
    Result result = over_hosts(record, acs_on, {mentions_gpus(record) ? pci_list : ""});
    if (const auto error = record.log.sign(Sign::protection_error);
        error && std::holds_alternative<Unknown>(result))
        return note("A transfer failed as it does under ACS or a translating IOMMU: " + *error + '.',
                    pci_list);
    return result;
}

const Cause acs_redirect{
    .id = "acs-redirect",
    .layer = Layer::setup,
    .commonness = 4,
    .title = "A PCIe switch sends traffic between a GPU and its NIC, or two GPUs, up through the CPU.",
    .signal =
        "ACSCtl has ReqRedir+ or CmpltRedir+ on a switch port between the two. NCCL may then fail with error "
        "4 and vendor error 81.",
    .quiet =
        "ACS on a bridge off that path is harmless, as on a root port, whose traffic reaches the CPU anyway. "
        "A VM needs ACS, and should use ATS. Without root its state is unknown, not off.",
    .fix =
        "On bare metal, clear it on those bridges after each boot: setpci -s ADDRESS ECAP_ACS+0x6.w=0000. "
        "The BIOS switch often covers only some ports.",
    .check = acs_redirect_in,
    .most_loss = 10,
    .slows = part::gpu_to_nic | part::gpu_to_gpu,
};

}  // namespace wiregap::causes
