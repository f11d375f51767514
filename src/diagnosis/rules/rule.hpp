#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "ceiling/path.hpp"
#include "model/record.hpp"

namespace wiregap {

struct Clear {};
// The record lacks the evidence. That is never the same as clear.
struct Unknown {};
using Ruling = std::variant<Finding, Clear, Unknown>;

struct Rule {
    std::string_view id;
    Ruling (*check)(const Record&);
};

Ruling check_above_ceiling(const Record& record);
Ruling check_binding(const Record& record);
Ruling check_counters_agree(const Record& record);
Ruling check_emulation(const Record& record);
Ruling check_link_rate(const Record& record);
Ruling check_loss(const Record& record);
Ruling check_mtu(const Record& record);
Ruling check_one_job(const Record& record);
Ruling check_pcie(const Record& record);
Ruling check_shared_port(const Record& record);
Ruling check_skew(const Record& record);

// Adds the rules' findings to the record. In a diagnosis the experiments have the last word: a rule adds only
// notes and cleared suspects, and nothing on a cause that the ladder has found.
void apply_rules(Record& record);

// For rules: an edge of the record's measurements, on the ranks' own devices.
struct EdgeInUse {
    Edge edge;
    Path path;
    ByteRate fastest;  // the most that a measurement put on it
};
std::vector<EdgeInUse> paths_in_use(const Record& record);

Finding finding_from(const Step& step, Severity severity, Edge edge);

}  // namespace wiregap
