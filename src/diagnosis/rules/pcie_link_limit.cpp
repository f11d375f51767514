// pcie-link-limit: a PCIe link between a NIC in use and the CPU is slower than the NIC's port.
//
// Every link on the way counts, since a card can show x16 behind an x8 switch. A link below its own maximum
// is no fault while it still carries the port, and a limit that a measurement has beaten is a VM's invention.

#include <fmt/core.h>

#include "ceiling/formulas.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

constexpr const char* remedy =
    "Move or reseat the card so that it has a link of its own with enough speed and lanes.";

std::string describe(const PcieLink& link) {
    std::string words =
        fmt::format("PCIe link of {} ({:g} GT/s x{}", link.address, link.gigatransfers, link.width);
    if (link.max_gigatransfers > link.gigatransfers || link.max_width > link.width)
        words += fmt::format(", though capable of {:g} GT/s x{}", link.max_gigatransfers, link.max_width);
    return words + ")";
}

}  // namespace

Step narrow_pcie(const PcieLink& link) {
    return {Layer::setup, "pcie-link-limit",
            fmt::format("PCIe {:g} GT/s x{}", link.gigatransfers, link.width),
            fmt::format("The {} carries at most {}, less than the port.", describe(link),
                        text(pcie_payload_rate(link))),
            remedy};
}

// Small payloads, reads and flow control leave real links at 80 to 95% of the bound.
bool fills_pcie(const PcieLink& link, ByteRate rate) {
    const double share = rate / pcie_payload_rate(link);
    return share >= 0.78 && share <= ceiling_tolerance;
}

Step saturated_pcie(const PcieLink& link, std::vector<unsigned> ranks) {
    return {
        Layer::setup,     "pcie-link-limit",
        "PCIe link full", fmt::format("The {} carries as much as such links do in practice", describe(link)),
        remedy,           std::move(ranks)};
}

Ruling check_pcie(const Record& record) {
    Ruling ruling = Unknown{};
    for (const auto& [edge, path, fastest] : paths_in_use(record)) {
        if (!path.narrowest || !path.rating) continue;
        const ByteRate limit = pcie_payload_rate(*path.narrowest);
        if (fastest / limit > ceiling_tolerance) return Unknown{};
        const double cost = in_bytes(*path.rating) * packet_efficiency(path.framing, path.mtu) / limit;
        if (cost > 1)
            return finding_from(narrow_pcie(*path.narrowest),
                                cost > counting_factor ? Severity::problem : Severity::note, edge);
        ruling = Clear{};
    }
    return ruling;
}

}  // namespace wiregap
