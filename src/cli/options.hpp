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

// --help or --version.
struct Message {
    std::string words;
};

// Throws a UsageError that says what is valid.
std::variant<Job, ListBackends, Message> parse_options(std::span<const std::string> arguments,
                                                       const Environment& environment);

}  // namespace wiregap
