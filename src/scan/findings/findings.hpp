#pragma once

#include "causes/steps.hpp"
#include "scan/speeds.hpp"

namespace wiregap {

// Replaces the record's findings, and its scan's summary and hosts to exclude.
void conclude(Record& record, const Reach& reach, Speeds speeds);

// Makes a saved scan inconclusive if it was called clean on medians that hide a loss.
void doubt_medians(Record& record);

// Whether a scan measured a loss of over 10% that it did not clear, proven or not.
bool has_open_loss(const Record& record);

// The parts of a conclusion.
std::vector<Finding> findings_of(const Record& record, const Reach& reach);
std::vector<Finding> findings_of(const Record& record, const Speeds& speeds);
// These take the suspicions that they explain out of `speeds`.
std::vector<Finding> take_switch_findings(const Record& record, Speeds& speeds);
std::vector<Finding> incast_findings_of(const Record& record);
std::vector<Finding> stall_findings_of(const Record& record);
// For a pair that stalled, each of its ports with a third one, until that shows which is at fault.
std::vector<Retest> stall_retests_of(const Record& record, const Reach& reach);
// The port whose medians hide most, if that is over 10%.
std::optional<Finding> uneven_port_of(const Record& record);
bool has_lost_all_other_hosts(const Record& record);
// Ports and hosts that are not like most.
std::vector<Finding> mismatch_findings_of(const Cluster& cluster, const Scan& scan);

// "a, b, c and 5 more"
std::string some_of(const std::vector<std::string>& things);
// The median rate of these tests, and whether a core may have set it in most of them.
ByteRate middle_of(const std::vector<const PairTest*>& tests);
bool is_bound_by_cpu(const std::vector<const PairTest*>& tests);
std::vector<unsigned> ranks_of(const Scan& scan, const std::vector<unsigned>& ports);
// "mlx5_0, mlx5_1 on gpu7 (ranks 56, 57)", for ports of one host.
std::string describe(const Record& record, const std::vector<unsigned>& ports);
std::string describe(const Record& record, Edge ports);
// The command that looks into one pair. `diagnose` would pass over a loss of under 10%, which `bench` shows.
std::string command_for(const Record& record, Edge ports, Command verb = Command::diagnose);

// Sides of one host that are at fault in the same directions.
struct Culprit {
    std::vector<unsigned> ports;
    bool sends = false, receives = false;
};
std::vector<Culprit> culprits_among(const Record& record, const std::vector<Side>& sides);

}  // namespace wiregap
