#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "model/plan.hpp"

namespace wiregap {

// Where a collective's buffers lie in a rank's memory. It is the same on every rank.
struct Layout {
    explicit Layout(const Plan& plan);

    std::size_t input = 0;
    std::size_t output;
    std::size_t scratch;
    std::size_t total;
};

struct Send {
    std::size_t offset = 0;
    std::size_t size = 0;
    // Where it may be written in the receiver's memory. The schedule must make sure, by what this send waits
    // for, that the receiver is done with that place.
    std::optional<std::size_t> landing{};
    std::size_t after_receives = 0;
};

struct Receive {
    struct Sum {
        std::size_t addend, result;
    };

    std::size_t size = 0;
    std::optional<std::size_t> landing{};
    std::optional<Sum> sum{};
    std::optional<std::size_t> copy_to{};
    std::size_t after_sends = 0;  // so many are complete, and their memory free
};

// What one rank does, as data: its sends to the next rank of the ring and its receives from the one before,
// each list in order.
struct Schedule {
    std::vector<Send> sends;
    std::vector<Receive> receives;
};

constexpr unsigned next_in_ring(unsigned rank, unsigned ranks) { return (rank + 1) % ranks; }
constexpr unsigned previous_in_ring(unsigned rank, unsigned ranks) { return (rank + ranks - 1) % ranks; }

Schedule allreduce_schedule(const Plan& plan, unsigned rank);
// No rank leaves before all have entered.
Schedule barrier_schedule(unsigned ranks);

}  // namespace wiregap
