#pragma once

#include <string>

struct hwloc_bitmap_s;

// Sets of CPUs, written as the kernel writes them: "0-15,32-47".
namespace wiregap::cpus {

std::string list_of(const hwloc_bitmap_s* set);

// Those that the calling thread may run on.
std::string allowed();
// Those that it could be bound to: its cpuset.
std::string permitted();
// For the calling thread, and those that it starts.
void bind_to(const std::string& list);

std::string in_both(const std::string& a, const std::string& b);
std::string in_either(const std::string& a, const std::string& b);
unsigned count(const std::string& list);

}  // namespace wiregap::cpus
