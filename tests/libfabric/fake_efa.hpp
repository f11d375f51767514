#pragma once

// An in-process libfabric with EFA's provider alone, linked in place of the real one. It delivers calls in
// random order, completes them in another, has short queues, and checks every descriptor and key.

#include <cstdint>
#include <string>
#include <vector>

namespace fake_efa {

struct Tally {
    std::vector<std::string> violations;
    std::uint64_t overtaken = 0, dma_bufs = 0, live_objects = 0;
};

// Without it, GPU memory is registered all the same.
inline bool has_peer_to_peer = true;

// Since the last call.
Tally take_tally();

}  // namespace fake_efa
