#pragma once

// The words for limits that both a rule and a step of the ladder can find. Each is in its rule's file.

#include "expect/path.hpp"
#include "model/record.hpp"

namespace wiregap {

Step slow_port(BitRate reported, BitRate expected, bool was_stated, const std::string& route);
Step software_emulation(const Route& route);
Step small_mtu(const Path& path);
Step narrow_pcie(const PcieLink& link, const char* less_than = "the port");

// Each has the factor that it may cost at most.
std::optional<Step> nic_shortage(const Record& record, const Host& host);
std::optional<Step> naive_ring(const Report& report);
Step one_nic_for_all(const Record& record);

// Whether this payload rate is what such a link gives in practice.
bool fills_pcie(const PcieLink& link, ByteRate rate);
Step saturated_pcie(const PcieLink& link, std::vector<unsigned> ranks);

}  // namespace wiregap
