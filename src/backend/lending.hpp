#pragma once

// Hands a file descriptor to another process of this host. /proc/PID/fd would need one PID namespace and one
// user namespace, which rootless containers do not share. An abstract socket needs only the network
// namespace.

#include <array>
#include <cstdint>
#include <memory>

#include "base/descriptor.hpp"

namespace wiregap {

// Whoever knows it can borrow the file, so it travels only on the encrypted control connection.
struct Ticket {
    std::uint64_t socket = 0;
    std::array<std::uint64_t, 2> secret{};
};

// The file can be borrowed for as long as the result lives.
std::shared_ptr<const Ticket> lend(Descriptor file);
// Throws a RunError.
Descriptor borrow(const Ticket& ticket);

}  // namespace wiregap
