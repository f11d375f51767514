#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>

#include "group/launchers.hpp"
#include "model/request.hpp"

namespace wiregap {

struct Job {
    Request request;
    unsigned ranks = 2;
    std::optional<Membership> membership;  // from the options
    std::vector<Launch> launches;
    bool follows_launcher = false;  // the innermost has placed this rank
    bool launched = false;          // by wiregap, which is what this process does if it has no place in a job
    std::optional<std::string> json;
    bool fail_on_problem = false;
};

struct ListBackends {};

// `explain`, or `topo`.
struct Inspection {
    bool is_topo = false;
    std::vector<std::string> files;
    std::optional<BitRate> link_rate;
    std::optional<unsigned> nodes, nics;
    std::optional<std::string> json;
    bool fail_on_problem = false;
};

struct ShowRules {
    std::optional<std::string> id;
};

// --help or --version.
struct Message {
    std::string words;
};

// Throws a UsageError that says what is valid.
std::variant<Job, ListBackends, Inspection, ShowRules, Message> parse_options(
    std::span<const std::string> arguments, const Environment& environment);

}  // namespace wiregap
