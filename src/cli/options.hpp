#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>

#include "group/group.hpp"
#include "model/request.hpp"

namespace wiregap {

struct Job {
    Request request;
    unsigned ranks = 2;
    std::optional<Membership> membership;  // unset: this process starts the ranks
    bool launched = false;                 // by such a process
    std::optional<std::string> json;
    bool fail_on_problem = false;
};

struct ListBackends {};

// --help or --version.
struct Message {
    std::string words;
};

// Throws a UsageError that says what is valid.
std::variant<Job, ListBackends, Message> parse_options(std::span<const std::string> arguments);

}  // namespace wiregap
