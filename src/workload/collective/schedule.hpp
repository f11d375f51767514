#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "model/collectives.hpp"

namespace wiregap {

// Where a collective's buffers lie in a rank's memory. In place they overlap, as NCCL lays them out.
struct Layout {
    Layout(const Plan& plan, unsigned rank);

    std::size_t input = 0, input_size;
    std::size_t output = 0, output_size;
    std::size_t token;
    std::size_t scratch;
    std::size_t total;  // the same on every rank
};

struct Send {
    unsigned peer = 0;
    std::size_t offset = 0;
    std::size_t size = 0;
    // Where it may be written in the receiver's memory. The algorithm must make sure, by what this send waits
    // for, that the receiver is done with that place.
    std::optional<std::size_t> landing{};
    std::size_t after_receives = 0;
    bool is_token = false;  // no payload
};

// Takes a message, or with no peer the bytes at `source`, and puts them at `result`.
struct Receive {
    std::optional<unsigned> peer{};
    std::size_t source = 0;
    std::size_t size = 0;
    std::optional<std::size_t> landing{};
    std::optional<std::size_t> addend{};  // they are reduced with what lies there
    std::optional<std::size_t> result{};  // none for a token, or a message that has landed
    std::size_t after_sends = 0;          // so many are complete, and their memory free
};

// What one rank does, as data. Each list runs in order, beside the other.
struct Schedule {
    std::vector<Send> sends;
    std::vector<Receive> receives;
};

// The waits take most of the time to work out, and counting bytes needs none.
enum class Waits { included, left_out };

Schedule schedule_of(const Plan& plan, unsigned rank, Waits waits = Waits::included);
// The barrier that starts the plan's ranks together.
Schedule start_of(const Plan& plan, unsigned rank);

}  // namespace wiregap
