#pragma once

#include "backend/contract.hpp"

namespace wiregap::shm {

inline std::vector<Nic> survey(const LocalHints& /*hints*/) {
    return {{.name = "memory", .ports = {{.active = true}}, .software = true}};
}
std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec);
std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec);
std::unique_ptr<Transfers> open_transfers(const Endpoint& endpoint, const TransferSpec& spec);

inline constexpr Backend backend{survey, open_flow, open_channels, open_transfers};

}  // namespace wiregap::shm
