#pragma once

#include <nccl.h>

#include "backend/gpu/gpu.hpp"
#include "nccl/steering.hpp"

namespace wiregap::nccl {

void require(ncclResult_t code, const char* call);

// NCCL reads its settings once and takes seconds to start, so a process has one for all its plans.
class Communicator {
public:
    static Communicator& of(const Endpoint& endpoint, const CollectiveSpec& spec);
    static void leave(Heartbeat& heartbeat);

    // Rank 0's is what all need to join.
    const std::string& address() const { return address_; }
    void join(const std::string& address, Heartbeat& heartbeat);
    // Ends the kernels that wait for a lost peer.
    void abort();

    ncclComm_t handle() const { return handle_; }
    const std::optional<Route>& route() const { return route_; }
    // A word on the GPU, to be reduced where only the waiting matters.
    void* token() const { return token_.bytes.data(); }

private:
    Communicator(const Endpoint& endpoint, const CollectiveSpec& spec);

    GpuContext& gpu_;
    unsigned rank_, ranks_;
    Variables steering_;
    std::optional<Route> route_;
    Region token_;
    std::string address_;
    ncclComm_t handle_ = nullptr;
    bool has_joined_ = false;
};

}  // namespace wiregap::nccl
