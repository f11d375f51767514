#pragma once

#include "backend/contract.hpp"

namespace wiregap::libfabric {

std::string describe();
// The NICs that no other transport can drive.
std::vector<Nic> survey(const LocalHints& hints);
std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec);
std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec);
std::unique_ptr<Transfers> open_transfers(const Endpoint& endpoint, const TransferSpec& spec);

inline constexpr Backend as_a_library{nullptr, open_flow, open_channels, open_transfers, describe};
inline constexpr Backend on_its_own_nics{survey, open_flow, open_channels, open_transfers};

}  // namespace wiregap::libfabric
