#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/names.hpp"
#include "model/units.hpp"

namespace wiregap {

// `sum` is an all-reduce's arithmetic with no traffic.
enum class Workload { write, read, send, allreduce, sum };
constexpr auto names_of(Workload /*tag*/) { return std::array{"write", "read", "send", "allreduce", "sum"}; }
constexpr bool is_point_to_point(Workload w) { return w <= Workload::send; }

enum class Algorithm { ring, naive_ring };
constexpr auto names_of(Algorithm /*tag*/) { return std::array{"ring", "naive-ring"}; }

enum class Completion { poll, event };
constexpr auto names_of(Completion /*tag*/) { return std::array{"poll", "event"}; }

enum class Registration { once, each };
constexpr auto names_of(Registration /*tag*/) { return std::array{"once", "each"}; }

// The direction of the data. A read is posted by `to`, everything else by `from`.
struct Edge {
    unsigned from = 0;
    unsigned to = 0;
    auto operator<=>(const Edge&) const = default;
};

// How a transport is used.
struct Settings {
    unsigned depth = 1;  // requests or chunks in flight on each queue pair
    unsigned batch = 1;  // requests in one post, at most `depth`
    unsigned qps = 1;    // queue pairs or connections, for each thread and peer
    unsigned threads = 1;
    Completion completion = Completion::poll;
    Registration registration = Registration::once;
    std::optional<unsigned> mtu{};  // unset: the path's own
    bool use_inline = true;
    bool relaxed_ordering = true;
    bool operator==(const Settings&) const = default;
};

// One thing to measure, with nothing left to decide. Every rank gets the same plan.
struct Plan {
    Workload workload = Workload::write;
    std::string transport;
    std::vector<std::string> devices;  // one for each rank
    Bytes size;
    Settings settings{};
    std::vector<Edge> pairs{};  // point-to-point: each rank is in at most one as `from` and one as `to`
    Bytes span{};               // point-to-point: the memory that a pair's requests cycle through
    Algorithm algorithm = Algorithm::ring;
    Bytes chunk{};                       // collectives: the largest message
    std::optional<Bytes> max_message{};  // the ports' limit, above which a message is split

    unsigned ranks() const { return static_cast<unsigned>(devices.size()); }
    bool operator==(const Plan&) const = default;
};

// The bytes that one operation counts for: a request on every pair, or one rank's buffer.
inline Bytes logical_bytes(const Plan& plan) {
    return is_point_to_point(plan.workload) ? plan.size * plan.pairs.size() : plan.size;
}

}  // namespace wiregap
