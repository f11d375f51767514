#pragma once

#include <rdma/fabric.h>

#include "backend/contract.hpp"

namespace wiregap::libfabric {

struct Release {
    void operator()(fi_info* info) const { fi_freeinfo(info); }
    template <class Object>
    void operator()(Object* object) const {
        fi_close(&object->fid);
    }
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

[[noreturn]] void fail(std::string_view call, long code);

// Calls return minus an error's number.
inline void check(long result, std::string_view call) {
    if (result < 0) fail(call, -result);
}

// From this version on, memory can be registered by a dma-buf. From 1.18 on, EFA uses its own RDMA unless
// told not to.
constexpr std::uint32_t newest_interface = FI_VERSION(1, 20);

// Unless it is told before its first use, libfabric makes room for 1,024 peers: too few for some jobs, and
// too many for some NICs.
void size_queues_for(unsigned ranks);

// The provider for the endpoint's device. Throws a RunError if there is none.
Owned<fi_info> provider_for(const Endpoint& endpoint, bool reaches_a_gpu);

}  // namespace wiregap::libfabric
