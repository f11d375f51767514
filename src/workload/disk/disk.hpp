#pragma once

#include "workload/disk/test_file.hpp"
#include "workload/session.hpp"

namespace wiregap {

// Every thread of every rank has a part of the file to itself. What is left over at the end is not touched.
inline std::uint64_t blocks_of_a_thread(const Plan& plan) {
    return plan.span.count / plan.size.count / plan.ranks() / plan.settings.threads;
}

// A random order of the numbers below `count`, in which each stands once.
std::uint64_t shuffled(std::uint64_t index, std::uint64_t count, std::uint64_t seed);

std::unique_ptr<Session> open_disk(const Backend& backend, unsigned rank, const Plan& plan,
                                   const Region& memory, const TestFile& file);

}  // namespace wiregap
