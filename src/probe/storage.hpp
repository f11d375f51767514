#pragma once

#include "model/machine.hpp"

namespace wiregap {

// Adds what lies under an open file: its file system, and its drive if that is a single one.
void probe_storage(int file, Storage& storage);

// The bytes that the kernel has fetched from storage for this process, if it counts them.
std::optional<std::uint64_t> fetched_bytes();

}  // namespace wiregap
