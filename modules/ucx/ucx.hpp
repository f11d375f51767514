#pragma once

#include "backend/contract.hpp"

namespace wiregap::ucx {

std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec);
std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec);
std::unique_ptr<Transfers> open_transfers(const Endpoint& endpoint, const TransferSpec& spec);
std::string describe();
// Between processes, UCX reads and writes directly only memory that it has allocated itself.
Region allocate(const Endpoint& endpoint, const Plan& plan, std::size_t size);
Region adopt(const Endpoint& endpoint, const Plan& plan, const Region& on_gpu);

}  // namespace wiregap::ucx
