#pragma once

#include <span>
#include <string_view>

#include "backend/contract.hpp"

namespace wiregap {

// What can be said of a transport without loading it.
struct Transport {
    std::string_view name;
    // Throws a RunError that says what is missing.
    const Backend& (*load)();
    bool has_events = false;
    bool has_queue_pairs = false;  // and so an MTU, GIDs, registration, inline data and relaxed ordering
    bool shares_memory = false;
    bool is_library = false;  // it runs on a native transport's devices, with that one's tuning
    bool has_notifications = false;
    bool reaches_gpus = true;  // without staging, where the hardware allows
    unsigned tuned_depth = 1;
    Bytes tuned_post{};      // small requests are posted in lists of about this many bytes
    Bytes step_cost{};       // what the path could carry in the time that one more step of a collective takes
    Bytes smallest_chunk{};  // that is worth its cost on a fast path
    Bytes tuned_chunk{};
    unsigned tuned_chunks_in_flight = 1;
};

// In the order of preference.
std::span<const Transport> transports();
// Of the workloads that need none.
constexpr const char* no_transport = "none";
const Transport& find_transport(std::string_view name);

// The same, of those that a user can name.
const Transport& transport_named(std::string_view name);

}  // namespace wiregap
