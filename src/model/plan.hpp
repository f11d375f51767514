#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"
#include "base/units.hpp"
#include "model/abilities.hpp"
#include "model/memory.hpp"
#include "model/moe.hpp"

namespace wiregap {

// `sum` is a reduction's arithmetic with no traffic.
WIREGAP_ENUM(Workload, write, read, fetch_add, compare_swap, send, pingpong, allreduce, allgather,
             reducescatter, alltoall, broadcast, reduce, gather, scatter, sendrecv, barrier, moe, sum, copy,
             disk_read, disk_write);
constexpr bool is_stream(Workload w) { return w <= Workload::send; }
constexpr bool is_atomic(Workload w) { return w == Workload::fetch_add || w == Workload::compare_swap; }
// The rank that gets the data posts the requests.
constexpr bool fetches(Workload w) { return w == Workload::read || is_atomic(w); }
constexpr bool is_point_to_point(Workload w) { return w <= Workload::pingpong; }
constexpr bool is_collective(Workload w) { return !is_point_to_point(w) && w < Workload::sum; }
constexpr bool is_disk(Workload w) { return w >= Workload::disk_read; }
// Each rank works alone, with no transport.
constexpr bool is_local(Workload w) { return w >= Workload::copy; }
// Its result is a latency, which no link rating bounds.
constexpr bool is_in_times(Workload w) { return w == Workload::pingpong || w == Workload::barrier; }

// In a plan, `automatic` means that a library chooses, and we do not know what.
enum class Algorithm {
    automatic,
    ring,
    naive_ring,
    halving_doubling,
    recursive_doubling,
    tree,
    pairwise,
    two_level
};
constexpr auto names_of(Algorithm /*tag*/) {
    return std::array{"auto", "ring",     "naive-ring", "halving-doubling", "recursive-doubling",
                      "tree", "pairwise", "two-level"};
}

// Both enums use the names that nccl-tests uses.
enum class Element { f32, f64, f16, bf16, i32, i64, u8 };
constexpr auto names_of(Element /*tag*/) {
    return std::array{"float", "double", "half", "bfloat16", "int32", "int64", "uint8"};
}
enum class Reduction { sum, min, max, product };
constexpr auto names_of(Reduction /*tag*/) { return std::array{"sum", "min", "max", "prod"}; }

WIREGAP_ENUM(Completion, poll, event);

WIREGAP_ENUM(Registration, once, each);

// Where an operation's blocks lie: side by side, with a gap after each, or shuffled over twice their size.
WIREGAP_ENUM(Scatter, contiguous, strided, random);

// `automatic` leaves it to the kernel's transparent huge pages; `on` takes reserved ones.
enum class HugePages { automatic, on, off };
constexpr auto names_of(HugePages /*tag*/) { return std::array{"auto", "on", "off"}; }

// `all` is as `nic`, but chooses among all the CPUs that the job may have, whatever a launcher bound it to.
WIREGAP_ENUM(Pin, nic, none, all);

// The direction of the data. A read or an atomic is posted by `to`, everything else by `from`.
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
    std::optional<unsigned> mtu{};           // unset: the path's own
    std::optional<unsigned> inline_bytes{};  // unset: as many as the device takes, while that pays
    bool relaxed_ordering = true;
    unsigned traffic_class = 0;
    unsigned service_level = 0;
    // A retry takes 1.07 s. The usual 14 (67 ms) fires without any loss when a queue is long or a link slow.
    unsigned qp_timeout = 18;
    bool notify = false;  // each transfer is followed by a notification to its target
    HugePages huge_pages = HugePages::automatic;
    Pin pin = Pin::nic;
    bool operator==(const Settings&) const = default;
};

inline Seconds retry_time(const Settings& settings) {
    return Seconds{4.096e-6} * real(1ULL << settings.qp_timeout);
}

// Whole operations, each timed on its own, in place of a stream of requests.
struct Load {
    unsigned concurrency = 1;  // on each pair, over all its threads
    double vary = 0;           // sizes are drawn evenly from within this share of the plan's size
    bool alternate = false;    // every second operation goes the other way
    bool shared_qp = false;
    bool operator==(const Load&) const = default;
};

// One thing to measure, with nothing left to decide. Every rank gets the same plan.
struct Plan {
    Workload workload = Workload::write;
    std::string transport;
    std::vector<std::string> devices;  // one for each rank
    Bytes size;
    Settings settings{};
    std::vector<Edge> pairs{};  // point-to-point: each rank is in at most one as `from` and one as `to`
    Bytes span{};               // the memory that a pair's requests cycle through, or the part of a file
    unsigned blocks = 1;        // write, read and send: the requests of `size` bytes in one operation
    Scatter layout = Scatter::contiguous;
    std::optional<Load> load{};
    std::uint64_t seed = 1;
    Algorithm algorithm = Algorithm::ring;
    Element element = Element::f32;
    Reduction reduction = Reduction::sum;
    unsigned root = 0;
    bool in_place = false;
    std::optional<std::string> library{};  // whose code runs on the transport, if not wiregap's
    std::vector<unsigned>
        nodes{};    // of each rank, if there are several. Inside one, a collective uses memory
    Bytes chunk{};  // collectives and pingpong: the largest message
    std::optional<Bytes> max_message{};  // the ports' limit, above which a message is split
    std::optional<GpuMemory> gpu{};
    std::optional<Copy> copy{};
    std::optional<Disk> disk{};
    std::optional<Moe> moe{};  // `size` is then the bytes that DeepEP counts, on the mean rank
    std::vector<std::vector<std::string>> more_rails{};  // each like `devices`, if the ranks are striped
    bool steers = false;  // NCCL is held to the transport and the devices, since the user named them
    // Of each rank, if the job is divided. The groups run the collective side by side, each among its own
    // ranks.
    std::vector<unsigned> groups{};
    std::map<std::string, std::string> variables{};  // changes to the library's environment; empty unsets one

    unsigned ranks() const { return static_cast<unsigned>(devices.size()); }
    unsigned rails() const { return static_cast<unsigned>(more_rails.size()) + 1; }
    const std::vector<std::string>& devices_on(unsigned rail) const {
        return rail == 0 ? devices : more_rails.at(rail - 1);
    }
    // Of a pair, the rank that posts the requests.
    unsigned poster(Edge pair) const { return fetches(workload) ? pair.to : pair.from; }
    bool shares_node(Edge edge) const { return !nodes.empty() && nodes[edge.from] == nodes[edge.to]; }
    bool is_timed_on_gpu() const {
        return copy || (library_of(library).runs_on_gpu_streams && workload != Workload::barrier);
    }
    std::optional<unsigned> gpu_of(unsigned rank) const { return gpu ? gpu->numbers.at(rank) : std::nullopt; }
    bool operator==(const Plan&) const = default;
};

// "allreduce of 4 MiB", or "dispatch of 128 tokens"
std::string describe(const Plan& plan);

// The plan that some of its ranks see, if they run it among themselves.
Plan among(const Plan& plan, const std::vector<unsigned>& ranks);

// "NCCL_ALGO=Ring", or "no NCCL_PROTO".
std::string describe_variables(const Plan& plan);

// Whether some pair has its reverse beside it.
bool is_bidirectional(const Plan& plan);

// The bytes that one operation counts for: its blocks or its two messages on every pair, one rank's
// buffer in a collective, or all ranks' copies or disk requests.
Bytes logical_bytes(const Plan& plan);
// The same for the first operations of a run, whose sizes may vary.
Bytes logical_bytes(const Plan& plan, std::uint64_t operations);

// Of each block of a load's operation. Every rank works out the same from the seed.
Bytes size_of_operation(const Plan& plan, std::uint64_t id);
Bytes largest_size(const Plan& plan);

// A seeded pseudo-random number, the same on every machine.
constexpr std::uint64_t draw(std::uint64_t seed, std::uint64_t index) {
    std::uint64_t bits = seed * 0xd1342543de82ef95 + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
}

}  // namespace wiregap
