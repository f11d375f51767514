#pragma once

#include "backend/contract.hpp"

namespace wiregap {

// Opens the back end's own connection or, if it must not touch this GPU memory, a staged or IPC one.
std::unique_ptr<Flow> connect_flow(const Backend& backend, const Endpoint& endpoint, const FlowSpec& spec);
std::unique_ptr<Channels> connect_channels(const Backend& backend, const Endpoint& endpoint,
                                           const ChannelSpec& spec);
std::unique_ptr<Transfers> connect_transfers(const Backend& backend, const Endpoint& endpoint,
                                             const TransferSpec& spec);

bool is_staged(const Backend& backend, const Plan& plan);

// Through pinned host memory.
std::unique_ptr<Channels> open_staged(const Backend& backend, const Endpoint& endpoint,
                                      const ChannelSpec& spec, DataPath path);
std::unique_ptr<Transfers> open_staged(const Backend& backend, const Endpoint& endpoint,
                                       const TransferSpec& spec, DataPath path);
// From GPU to GPU, on one host.
std::unique_ptr<Channels> open_ipc(const Endpoint& endpoint, const ChannelSpec& spec);
std::unique_ptr<Transfers> open_ipc(const Endpoint& endpoint, const TransferSpec& spec);

}  // namespace wiregap
