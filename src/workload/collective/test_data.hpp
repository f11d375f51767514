#pragma once

#include <span>

#include "workload/pattern.hpp"

namespace wiregap {

// `memory` is laid out by Layout.
void fill_input(const Plan& plan, unsigned rank, std::span<std::byte> memory, std::uint64_t epoch,
                Processor by);
// After one iteration, or any number that leave the input as it is. Says what is wrong, if anything is.
std::optional<std::string> check_output(const Plan& plan, unsigned rank, std::span<const std::byte> memory,
                                        std::uint64_t epoch, Processor by);

}  // namespace wiregap
