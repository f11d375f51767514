#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace wiregap {

// Rank 0's listening sockets, all on one port, for ranks that will dial `host`:
//  - a numeric address, or localhost, is taken as it is;
//  - of a name's addresses, it takes each that is this host's own and is not loopback;
//  - if a name has no such address, it takes every interface, since the other hosts must know the name by an
//    address that this host cannot tell. Debian gives a host's own name 127.0.1.1, and NAT has the same
//    effect.
struct Listener {
    // With port 0 the kernel chooses one. Throws a UsageError if the wanted port cannot be used, or else a
    // RunError.
    Listener(const std::string& host, std::uint16_t wanted_port);

    // The caller must close them.
    std::vector<int> release();

    std::vector<Descriptor> sockets;
    std::uint16_t port = 0;
};

}  // namespace wiregap
