#pragma once

#include <algorithm>
#include <string>

#include "backend/places.hpp"
#include "workload/pattern.hpp"

namespace wiregap {

// A rank that both sends and receives needs memory for each, in whole pages so that the two are aligned
// alike.
struct Halves {
    Halves(const Plan& plan, std::size_t bytes)
        : size(divide_up(bytes, 4096) * 4096),
          second(std::ranges::any_of(
                     plan.pairs,
                     [&](Edge pair) { return std::ranges::count(plan.pairs, pair.from, &Edge::to) != 0; })
                     ? size
                     : 0) {}

    Bytes total() const { return {second + size}; }

    std::size_t size;
    std::size_t second;  // its offset
};

// The blocks of some slots, each with test data of its own.
struct Blocks {
    std::span<std::byte> memory;
    std::span<const std::size_t> offsets;
    std::size_t size;
    std::uint64_t seed;

    void fill(Processor by) const {
        for (const std::size_t offset : offsets)
            fill_bytes(memory.subspan(offset, size), draw(seed, offset), by);
    }

    std::optional<std::string> check(unsigned sender, std::size_t message, Processor by) const {
        for (const std::size_t offset : offsets)
            if (const auto wrong = check_bytes(memory.subspan(offset, size), draw(seed, offset), by))
                return "byte " + std::to_string(*wrong % message) + " of a message from rank " +
                       std::to_string(sender) + " is not what was sent";
        return std::nullopt;
    }
};

}  // namespace wiregap
