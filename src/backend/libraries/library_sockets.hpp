#pragma once

#include "backend/contract.hpp"
#include "model/request.hpp"

namespace wiregap {

// Open MPI and NCCL open sockets of their own, whatever transport carries the data. This sets the variables
// that keep those on one interface: the one under test over tcp, and otherwise loopback on one host, or
// across hosts the one that the library's variable selects or that reaches rank 0. Call it before the library
// starts.
void confine_library_sockets(const Request& request, const Endpoint& endpoint, const LocalHints& hints,
                             bool on_one_host);

}  // namespace wiregap
