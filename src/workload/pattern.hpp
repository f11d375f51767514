#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/heartbeat.hpp"
#include "model/test_values.hpp"

namespace wiregap {

class GpuContext;

// What touches a buffer: the GPU that holds it, or else the CPU.
struct Processor {
    Processor(Heartbeat& beaten, GpuContext* holder = nullptr) : heartbeat(beaten), gpu(holder) {}

    Heartbeat& heartbeat;
    GpuContext* gpu;
};

// Test data depends on its sender, its place and its repeat, so that stale, misplaced and misrouted data all
// show. Each check returns the offset of the first wrong byte or element.

std::uint64_t seed_of(std::uint64_t epoch, unsigned rank = 0, unsigned stream = 0);

void fill_bytes(std::span<std::byte> memory, std::uint64_t seed, Processor by);
std::optional<std::size_t> check_bytes(std::span<const std::byte> memory, std::uint64_t seed, Processor by);

// One rank's input.
void fill_numbers(std::span<std::byte> memory, const Numbers& numbers, unsigned rank, Processor by);
// The reduction of all inputs, from element `first` on.
std::optional<std::size_t> check_numbers(std::span<const std::byte> memory, const Numbers& numbers,
                                         std::size_t first, Processor by);

}  // namespace wiregap
