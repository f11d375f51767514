#pragma once

// What each back end can do. Other code asks these fields, and never compares a back end's name. The rows
// themselves are in src/backend, and can be read without loading any vendor's library.

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace wiregap {

struct Backend;
struct Cluster;
struct Plan;
struct Request;

// Each option that was given, with its value in one canonical spelling. A flag has the value "given".
using Terms = std::map<std::string, std::string>;

struct Transport {
    std::string_view name;
    const Backend& (*load)();  // throws a RunError that says what is missing
    // A native transport has exactly one of the first three. A library such as UCX runs on the devices of a
    // native transport, and with its tuning.
    bool is_rdma = false, uses_sockets = false, shares_memory = false, is_library = false;
    bool has_events = false;       // a thread can sleep until a completion
    bool has_queue_pairs = false;  // and so an MTU, GIDs, registration, inline data and relaxed ordering
    bool has_notifications = false;
    bool has_atomics = false;
    bool has_providers = false;  // one for each kind of NIC, which keeps to the device that it is given
    bool is_ucx = false;         // or runs on it, and so chooses its own lanes
    bool reaches_gpus = true;    // without staging, where the hardware allows
    unsigned tuned_depth = 1;
    Bytes tuned_post{};      // small requests are posted in lists of about this many bytes
    Bytes step_cost{};       // what the path could carry in the time that one more step of a collective takes
    Bytes smallest_chunk{};  // that is worth its cost on a fast path
    Bytes tuned_chunk{};
    unsigned tuned_chunks_in_flight = 1;
};

// A library of collectives.
struct Library {
    std::string_view name, title;
    const Backend& (*load)() = nullptr;
    // Throws a UsageError for what it cannot do. The transport is empty while none has been chosen.
    void (*check)(const Request&, const Terms& given, std::string_view transport) = nullptr;
    // The request with the settings that the library really uses, in the options that make wiregap use them.
    Request (*as_used)(Request, const Cluster&, Bytes size) = nullptr;
    Bytes (*largest)(const Plan&) = nullptr;  // --size on these ports
    std::string_view advice{};                // for when it is slower than wiregap at those settings
    bool runs_on_gpu_streams = false;         // so it needs GPU memory, and a GPU for each rank
    bool chooses_its_path = false;            // unless the user names one; its log says which it took
    bool starts_once = false;  // in a process, and reads its settings then; that can take a minute
    bool needs_mpirun = false;
    bool uses_ucx_for_rdma = false;
    bool has_progress_thread = false;  // which moves the data, unless the caller polls
    bool cannot_poll_sockets = false;
    bool reduce_scatters_to_front = false;  // in place, the result is at the start of the buffer
};

// These never throw. For wiregap's own code, or a name that this version does not know, every flag that
// describes a path or a library is false.
const Transport& transport_of(std::string_view name);
const Transport& transport_of(const Cluster& cluster);  // always a native one
const Transport& transport_of(const Plan& plan);
const Library& library_of(const std::optional<std::string>& name);

}  // namespace wiregap
