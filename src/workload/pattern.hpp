#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "model/plan.hpp"
#include "model/pulse.hpp"

namespace wiregap {

// Test data depends on its sender, its place and its repeat, so that stale, misplaced and misrouted data all
// show. Each check returns the offset of the first wrong byte or element.

std::uint64_t seed_of(std::uint64_t epoch, unsigned rank = 0, unsigned stream = 0);

void fill_bytes(std::span<std::byte> memory, std::uint64_t seed, Pulse& pulse);
std::optional<std::size_t> check_bytes(std::span<const std::byte> memory, std::uint64_t seed, Pulse& pulse);

// Small whole numbers, which every type holds, and whose reduction is exact in any order.
struct Numbers {
    Element element;
    Reduction reduction;
    unsigned ranks;
    std::uint64_t seed;
};
// One rank's input.
void fill_numbers(std::span<std::byte> memory, const Numbers& numbers, unsigned rank, Pulse& pulse);
// The reduction of all inputs, from element `first` on.
std::optional<std::size_t> check_numbers(std::span<const std::byte> memory, const Numbers& numbers,
                                         std::size_t first, Pulse& pulse);

}  // namespace wiregap
