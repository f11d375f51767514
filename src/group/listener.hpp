#pragma once

#include <netinet/in.h>

#include "model/descriptor.hpp"
#include "model/errors.hpp"

namespace wiregap {

// Rank 0's socket, on a port that the kernel chooses.
struct Listener {
    explicit Listener(bool on_loopback)
        : socket(or_throw(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")) {
        sockaddr_in address{};
        address.sin_family = AF_INET;
        address.sin_addr.s_addr = htonl(on_loopback ? INADDR_LOOPBACK : INADDR_ANY);
        socklen_t length = sizeof address;
        or_throw(bind(socket.get(), reinterpret_cast<sockaddr*>(&address), length), "bind");
        or_throw(listen(socket.get(), SOMAXCONN), "listen");
        or_throw(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length), "getsockname");
        port = ntohs(address.sin_port);
    }

    Descriptor socket;
    std::uint16_t port = 0;
};

}  // namespace wiregap
