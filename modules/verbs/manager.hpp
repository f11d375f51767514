#pragma once

// Connection by rdma_cm. The rdmacm module implements it, so that verbs works where that library is missing.

#include <infiniband/verbs.h>
#include <netinet/in.h>

#include <functional>

#include "backend/contract.hpp"

namespace wiregap::verbs {

struct ManagerAddress {
    std::uint64_t secret = 0;  // a request without it is rejected
    sockaddr_in6 socket{};     // or an IPv4 address, which is shorter
};

// One queue pair's end of a connection.
struct ManagedEnd {
    std::uint32_t number;
    bool dials;
    std::uint32_t peer_number;
    ManagerAddress peer;
    std::uint8_t reads;  // in flight, in either direction
    // Makes the queue pair ready to send on the path that was found. On iWARP the kernel does that.
    std::function<void(const ibv_ah_attr& route, std::uint16_t pkey_index)> take_path;
    std::shared_ptr<void>* link;  // gets what holds the connection, which must end before the queue pair
};

class ConnectionManager {
public:
    virtual ~ConnectionManager() = default;

    virtual ManagerAddress address() const = 0;
    // The peers do the same with their ends meanwhile.
    virtual void connect(std::span<const ManagedEnd> ends, const WaitPolicy& policy) = 0;
};

// It listens on an IP address of the endpoint's port.
using OpenManager = std::unique_ptr<ConnectionManager> (*)(const Endpoint&);

}  // namespace wiregap::verbs
