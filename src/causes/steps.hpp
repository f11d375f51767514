#pragma once

// The words for causes that both a check and the ladder can find. Each is defined in its cause's file.

#include "causes/cause.hpp"
#include "evidence/stalls.hpp"

namespace wiregap::causes {

Step slow_port(BitRate reported, BitRate expected, bool was_stated, const std::string& where);
Step small_mtu(const Path& path);
Step narrow_pcie(const PcieLink& link, const char* less_than = "the port");
// Nothing unless this payload rate is what such a link gives in practice.
std::optional<Step> full_pcie(const PcieLink& link, ByteRate rate);
// What the machine was built to lose when all these pairs run, each at this rate, if that is what limits
// them.
std::optional<Step> limit_by_design(const Cluster& cluster, const Plan& raw, ByteRate each);

Step other_depth(const Cause& cause, const Change& change);
Step other_engine(const Cause& cause, const Change& change);
// The bytes on the busiest rank's link under one plan, over those under another.
double growth_of_busiest_link(const Plan& from, const Plan& to);
// From the rate of a pair to that of a collective's buffer.
Step bytes_of_collective(const Plan& plan);

// Each has the factor that it may cost at most.
std::optional<Step> nic_shortage(const Record& record, const Host& host);
std::optional<Step> naive_ring(const Report& report);
Step one_nic_for_all(const Record& record);

// Each has its factor and its ranks. Its tally must not be empty, unless a link went down.
Step path_stalls_step(const Cluster& cluster, const RunStalls& all);
Step host_stalls_step(const Cluster& cluster, const StallTally& tally);

constexpr const char* idle_cores_remedy =
    "Run it again on idle cores. Look for other busy processes, a container's CPU limit, and a hypervisor's "
    "steal time.";

}  // namespace wiregap::causes
