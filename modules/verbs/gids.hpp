#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/cluster.hpp"

namespace wiregap::verbs {

struct Gid {
    std::array<std::uint8_t, 16> bytes{};
    std::uint8_t index = 0;  // means something only on its own port
    bool v2 = false;

    bool is_ipv4() const;
    bool is_link_local() const;
    Framing roce_framing() const;
    std::string address() const;
};

// The port's entries, the best first: RoCE v2, then IPv4, then routable.
std::vector<Gid> read_gids(ibv_context* context, unsigned port, int table_length);

struct GidPair {
    Gid local, remote;
};

// The best two entries of one type and address family. Both ends come to the same answer.
std::optional<GidPair> match_gids(std::span<const Gid> local, std::span<const Gid> remote);

std::string describe(std::span<const Gid> gids);

}  // namespace wiregap::verbs
