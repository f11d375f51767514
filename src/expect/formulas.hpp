#pragma once

#include <optional>
#include <string_view>

#include "model/cluster.hpp"

namespace wiregap {

// The data rate of a port whose sysfs `rate` reads like "56 Gb/sec (4X FDR)".
std::optional<BitRate> port_data_rate(std::string_view sysfs_rate, bool infiniband);

// The share of a link's bits that is payload, for a stream of messages of this size or of endless length.
double packet_efficiency(Framing framing, unsigned mtu, std::optional<Bytes> message = std::nullopt);

// One direction of a PCIe link, less its line coding.
ByteRate pcie_data_rate(const PcieLink& link);
// The payload rate that no PCIe link of this speed and width can beat.
ByteRate pcie_payload_rate(const PcieLink& link);

}  // namespace wiregap
