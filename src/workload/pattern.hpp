#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "model/pulse.hpp"

namespace wiregap {

// Test data depends on its sender, its place and its repeat, so that stale, misplaced and misrouted data all
// show. Each check returns the offset of the first wrong byte or element.

std::uint64_t seed_of(std::uint64_t epoch, unsigned rank = 0, unsigned stream = 0);

void fill_bytes(std::span<std::byte> memory, std::uint64_t seed, Pulse& pulse);
std::optional<std::size_t> check_bytes(std::span<const std::byte> memory, std::uint64_t seed, Pulse& pulse);

// Small whole numbers, whose sum is exact in any order. Writes the sum of the values of ranks [first, last).
struct Addends {
    std::uint64_t seed;
    unsigned first, last;
};
void fill_floats(std::span<float> memory, Addends addends, Pulse& pulse);
std::optional<std::size_t> check_floats(std::span<const float> memory, Addends addends, Pulse& pulse);

}  // namespace wiregap
