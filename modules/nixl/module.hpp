#pragma once

#include "backend/contract.hpp"

namespace wiregap::nixl {

std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec);
std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec);
std::unique_ptr<Transfers> open_transfers(const Endpoint& endpoint, const TransferSpec& spec);
std::unique_ptr<DiskQueue> open_disk(const DiskSpec& spec);
std::string describe();

}  // namespace wiregap::nixl
