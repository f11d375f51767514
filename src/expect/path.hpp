#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/cluster.hpp"
#include "model/measurement.hpp"

namespace wiregap {

// What an edge crosses, given the devices of its two ranks.
struct Path {
    PortRef sender;
    PortRef receiver;
    bool leaves_device = false;
    bool software = false;
    Framing framing = Framing::none;
    unsigned mtu = 0;
    unsigned best_mtu = 0;
    std::optional<BitRate> reported{};  // by the slower of two hardware ports
    std::optional<BitRate> rating{};    // --link-rate, or else `reported`
    std::optional<PcieLink> narrowest{};
};

Path path_of(const Cluster& cluster, const std::vector<std::string>& devices, Edge edge);

// The payload that one operation puts on one edge.
struct Transfer {
    Edge edge;
    Bytes bytes;
    Bytes message;
    unsigned rail = 0;
};

Path path_of(const Cluster& cluster, const Plan& plan, const Transfer& transfer);

// The transfers that leave, or enter, through one port.
struct PortLoad {
    unsigned rank = 0;  // the first on that port
    std::string device;
    std::vector<Transfer> transfers;
};

enum class Direction { out, in };

std::vector<PortLoad> port_loads(const Cluster& cluster, const Plan& plan,
                                 const std::vector<Transfer>& traffic, Direction direction);

// The ports of the plan's ranks, and the idle fabric ports beside them. Empty if nothing crosses a link.
std::vector<PortUse> port_uses(const Cluster& cluster, const Plan& plan,
                               const std::vector<Transfer>& traffic);

// The payload that the busiest direction of a PCIe link carries in one operation.
struct PcieLoad {
    PcieLink link;
    Seconds time;
};

std::optional<PcieLoad> busiest_pcie_link(const Cluster& cluster, const Plan& plan,
                                          const std::vector<Transfer>& traffic);

// The plan's highest possible logical rate, set by its busiest port or PCIe link. None without a rating.
std::optional<ByteRate> ceiling_of(const Cluster& cluster, const Plan& plan,
                                   const std::vector<Transfer>& traffic);

}  // namespace wiregap
