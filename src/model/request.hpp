#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/plan.hpp"

namespace wiregap {

enum class Command { bench, diagnose };
constexpr auto names_of(Command /*tag*/) { return std::array{"bench", "diagnose"}; }

// What the user asked for, as typed. What is unset gets a tuned value in the plan.
struct Request {
    Command command = Command::diagnose;
    Workload workload = Workload::allreduce;
    std::optional<std::string> transport;
    std::vector<Bytes> sizes;
    std::vector<Edge> pairs;
    std::optional<Algorithm> algorithm;
    std::optional<Bytes> chunk, span;
    std::optional<unsigned> depth, batch, qps, threads, mtu;
    std::optional<Completion> completion;
    std::optional<Registration> registration;
    std::optional<bool> use_inline, relaxed_ordering;
    std::optional<std::uint64_t> iters, warmup;
    std::optional<Seconds> duration;
    Seconds budget{20};
    std::optional<BitRate> link_rate;

    // These may differ from host to host.
    std::vector<std::string> devices;
    std::optional<unsigned> gid_index;
    Seconds timeout{30};
};

// Option to value, in one spelling, for everything that the ranks of a job must agree on.
using Terms = std::map<std::string, std::string>;
Terms terms_of(const Request& request);

std::string argument(const std::vector<Edge>& pairs);

}  // namespace wiregap
