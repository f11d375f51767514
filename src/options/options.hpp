#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>

#include "cli/gate.hpp"
#include "job/control/launchers.hpp"
#include "model/request.hpp"

namespace wiregap {

// Where the result goes, beside the text on stdout. "-" takes that text's place.
struct Outputs {
    std::optional<std::string> json, html, csv, markdown;
    bool anonymize = false;
};

struct Job {
    Request request;
    unsigned ranks = 2;
    std::optional<Membership> membership;  // from the options
    std::vector<Launch> launches;
    bool follows_launcher = false;  // the innermost has placed this rank
    bool launched = false;          // by wiregap, which is what this process does if it has no place in a job
    Outputs outputs;
    std::optional<Gate> gate;
};

struct ListBackends {};

// `explain`, or `topo`.
struct Inspection {
    bool is_topo = false;
    std::vector<std::string> files;
    std::optional<BitRate> link_rate;
    std::optional<unsigned> nodes, nics;
    Outputs outputs;
    std::optional<Gate> gate;
};

struct Compare {
    std::string old_file, new_file;
    double tolerance = 0.05;
    Outputs outputs;
};

struct Reporting {
    std::vector<std::string> files;
    Outputs outputs;
};

struct ShowRules {
    std::optional<std::string> id;
};

// --help or --version.
struct Message {
    std::string words;
};

using Invocation = std::variant<Job, ListBackends, Inspection, Compare, Reporting, ShowRules, Message>;

// Throws a UsageError that says what is valid.
Invocation parse_options(std::span<const std::string> arguments, const Environment& environment);

}  // namespace wiregap
