#pragma once

#include <span>

#include "model/record.hpp"

namespace wiregap {

// One thing that a workload may do otherwise than the tuned run.
struct Choice {
    void (*adopt)(Request& so_far, const Request& wanted);
    Step (*describe)(const Plan& above, const Plan& below);
};

// In the ladder's order. The first is the size, which is no part of `adopt`.
std::span<const Choice> choices();

// "4 connections on 2 threads"
std::string describe_streams(const Settings& settings);

}  // namespace wiregap
