#pragma once

#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "expect/path.hpp"
#include "model/record.hpp"

namespace wiregap {

struct Clear {
    std::string why{};  // where a reader may have suspected it
};
// The record lacks the evidence. That is never the same as clear.
struct Unknown {
    std::string needs{};  // the command that would give it; empty where the rule has no bearing on the record
};
using Ruling = std::variant<Finding, Clear, Unknown>;

struct Rule {
    std::string_view id;
    Layer layer;
    // Its page of the manual. `fix` is also the remedy of a finding that has none of its own.
    std::string_view title, signal, quiet, fix;
    Ruling (*of_a_run)(const Record&) = nullptr;   // wiregap's own
    Ruling (*of_a_text)(const Record&) = nullptr;  // or of a host that was probed
    double most_loss = 1;                          // the largest factor that it has been reported to cost
    bool is_in_scans = false;
};

// The most often met first.
std::span<const Rule* const> all_rules();
const Rule* find_rule(std::string_view id);
Ruling ruling_of(const Rule& rule, const Record& record);

// Adds the rules' findings to the record. In a measured diagnosis the experiments have the last word: a rule
// adds only notes and cleared suspects, and nothing on a cause that the ladder has found.
void apply_rules(Record& record);

inline Finding problem(std::string evidence, std::string command = "") {
    return {.rule = {},
            .severity = Severity::problem,
            .evidence = std::move(evidence),
            .command = std::move(command)};
}
inline Finding note(std::string evidence, std::string command = "") {
    return {.rule = {}, .evidence = std::move(evidence), .command = std::move(command)};
}
inline Finding problem_if(bool is_one, std::string evidence) {
    return (is_one ? problem : note)(std::move(evidence), "");
}

// A problem before a note, that before a lack of evidence, and that before being clear.
Ruling worse_of(Ruling a, Ruling b);
// The worst on any host.
Ruling over_hosts(const Record& record, Ruling (*check)(const Record&, const Host&), Unknown if_none = {});

// The commands that give what rules need.
constexpr const char* nccl_log = "NCCL_DEBUG=INFO";
constexpr const char* gpu_matrix = "nvidia-smi topo -m";
constexpr const char* port_list = "ibv_devinfo -v";
constexpr const char* pci_list = "sudo lspci -vvv";

// The first of the record's measurements that took this path.
const Measurement* that_took(const Record& record, DataPath path);

// For rules: an edge of the record's measurements, on the ranks' own devices.
struct EdgeInUse {
    Edge edge;
    Path path;
    ByteRate fastest;  // the most that a measurement put on it
};
std::vector<EdgeInUse> paths_in_use(const Record& record);

Finding finding_from(const Step& step, Severity severity, Edge edge);

}  // namespace wiregap
